# Packages for other systems than Debian, and for containers.

dist_doc_DATA += doc/containers.md doc/installing.md packaging/daemonset.yaml
EXTRA_DIST += .dockerignore packaging/Containerfile packaging/oplens.spec
