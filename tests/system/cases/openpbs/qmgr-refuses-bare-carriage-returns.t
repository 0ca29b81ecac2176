A file whose lines end in CR alone is not taken for one long comment.

  $ . "$CONFORMANCE/lib.sh"
  $ printf '# site\rcreate queue old\r' | qmgr
  qmgr: cannot read the directives: lines end in a carriage return alone; save the file with LF or CRLF
  [1]
  $ printf '# site\r\ncreate queue new\r\n' | qmgr; qmgr -c 'list queue new' | head -1
  Queue new
