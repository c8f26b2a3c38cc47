#!/bin/bash
# A file and a link to it, plainly, with a path that climbs, and compressed.
set -eu
mkdir -p tree/a
echo text >tree/a/file
ln -s a/file tree/link
tar -b 1 -cf plain tree
tar -b 1 -Pcf climbing --format=pax --transform='s,^tree,..,' tree
tar -b 1 -czf compressed tree
rm -r tree
