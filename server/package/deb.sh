#!/usr/bin/env bash
# deb.sh FOLDER VERSION OUTPUT: makes a package in OUTPUT of what is installed in FOLDER/debian/costate.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
version=$2
output=$(realpath "$3")
cd "$1"
root=debian/costate

strip "$root"/usr/bin/*
strip --strip-debug "$root"/usr/lib/*.a
gzip -9n "$root"/usr/share/man/man1/*
install -D -t "$root/DEBIAN" "$here"/{postinst,prerm,postrm}
chmod -R go=u-w "$root"

cp "$here/control" debian/control
printf 'costate (%s) stable; urgency=medium\n\n  * Built from source.\n\n -- costate <root@localhost>  %s\n' \
    "$version" "$(date -R)" >debian/changelog
dpkg-shlibdeps --warnings=0 "$root"/usr/bin/* "$output/costate-ipopt" # which is inside costated
dpkg-gencontrol -P"$root"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$output"
