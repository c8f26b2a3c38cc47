dist_doc_DATA += doc/architecture.md doc/performance.md doc/stacks.md doc/switching.md
