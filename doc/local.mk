dist_doc_DATA += README.md doc/architecture.md doc/stacks.md doc/switching.md
