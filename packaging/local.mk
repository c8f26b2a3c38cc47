# Packages for other systems than Debian, and for containers.

EXTRA_DIST += .dockerignore packaging/Containerfile packaging/oplens.spec
