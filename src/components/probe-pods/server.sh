# shellcheck shell=sh
# NODE LISTEN DENIED_LISTEN: what verify's server pods run, in busybox. Both listeners serve the same.
set -e
mkdir -p www/cgi-bin
echo "probe on $1" | tee www/index.html
printf %065536d 0 > www/large
cat > www/cgi-bin/count << 'END'
#!/bin/sh
size=$(head -c "$CONTENT_LENGTH" | wc -c)
printf 'Content-Type: text/plain\r\n\r\n%s\n' "$size"
END
chmod +x www/cgi-bin/count
# This returns once it listens, so a client that the other has answered can rely on it.
httpd -p "$3" -h www
exec httpd -f -p "$2" -h www
