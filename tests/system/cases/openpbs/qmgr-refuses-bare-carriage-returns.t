A file whose lines end in CR alone is not taken for one long comment.

  $ . "$CONFORMANCE/lib.sh"
  $ printf '# site\rcreate queue old\r' | qmgr >/dev/null
  qmgr: cannot read the directives: lines end in a carriage return alone; save the file with LF or CRLF
  [1]
  $ printf '# site\r\ncreate queue new\r\n' | qmgr >/dev/null; qmgr -c 'list queue new' | head -1
  Queue new
