Mail reaches a real SMTP server, well-formed.

  $ . "$WORK/lib.sh"; machine head; on head pawl up --detach >/dev/null
  $ BOX=/srv/shared/box; mkdir $BOX
  $ openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=relay -keyout $BOX/key.pem -out $BOX/cert.pem \
  >     -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE 2>/dev/null
  $ for relay in '25 plain' '26 starttls' '587 login' '465 smtps'; do on head relay $BOX $relay >/dev/null 2>&1 & done
  $ for port in 25 26 587 465; do eventually test -e $BOX/up.$port; done
  $ use() { on head qmgr -c "set server mailer = $1"; }
  $ send() { on anna@head qsub -z -m e -M "$@" -- true; }
  $ has_mail() { compgen -G "$BOX/*.json"; }
  $ take() { eventually has_mail; local first=$(has_mail | head -1); jq -rc "$1" "$first"; rm "$first"; }
  $ logged() { on head sh -c 'cat /var/spool/pawl/server_logs/*' | grep -o "mail to $1.*"; }
  $ wait_log() { eventually logged "$1"; logged "$1" | head -1; }
  $ on head qmgr -c 'set server mail_subject_fmt = "Größe %i", mail_body_fmt = "Grüße"'
  $ use smtp://localhost; send me@example.org
  $ take '[.to, .tls, .ascii, .defects], (.headers | keys), .headers.Subject, .body[:5]'
  [["me@example.org"],false,true,0]
  ["Auto-Submitted","Content-Transfer-Encoding","Content-Type","Date","From","MIME-Version","Message-ID","Precedence","Subject","To"]
  Gr\xc3\xb6\xc3\x9fe 1.head (esc)
  Gr\xc3\xbc\xc3\x9fe (esc)

A recipient that cannot have it is logged, and keeps it from no other. One whose mailbox is full gets it later, alone.

  $ send jörg@example.org,nobody@example.org,a..b@example.org,busy@example.org,me@example.org; take .to; take .to
  ["me@example.org"]
  ["busy@example.org"]
  $ logged '.* was not sent'
  mail to a..b@example.org was not sent: it is not a mail address
  mail to j\xc3\xb6rg@example.org was not sent: the relay takes only addresses in ASCII (esc)
  mail to nobody@example.org was not sent: permanent error (550): no such mailbox

STARTTLS is used where it is offered.

  $ use smtp://localhost:26; send jörg@example.org,me@example.org; take '[(.to | length), .tls, .login]'
  [2,true,false]

A password is refused in a setting, which all can read, and in a file that others can read.

  $ use smtp://pbs:secret@localhost 2>/dev/null || on anna@head qmgr -c 'list server mailer' | grep -o 'smtp:.*'
  smtp://localhost:26
  $ FILE=/var/spool/pawl/server_priv/smtp_credentials
  $ store() { on head sh -c "echo '$1' >$FILE; chmod $2 $FILE"; }
  $ store 'localhost pbs open sesame' 644; send first@example.org; wait_log first
  mail to first@example.org will be tried again in 1 s: cannot use *: other accounts may read it; mend that with chmod 600 (glob)

It goes to no relay that lacks TLS, or whose certificate is not trusted.

  $ use smtp://localhost; store 'localhost pbs open sesame' 600; send second@example.org; wait_log second
  mail to second@example.org will be tried again in 1 s: the relay must have TLS, *STARTTLS is not supported* (glob)
  $ use smtp://localhost:587; send third@example.org; wait_log third
  mail to third@example.org will be tried again in 1 s: the relay must have TLS, *certificate* (glob)
  $ test -e $BOX/saw-a-password || has_mail
  [1]
  $ on anna@head cat $FILE
  cat: /var/spool/pawl/server_priv/smtp_credentials: Permission denied
  [1]

A wrong password is logged. With the right one, the server logs in.

  $ store 'localhost pbs wrong' 600; on head cp $BOX/cert.pem /etc/ssl/certs/ca-certificates.crt
  $ send fourth@example.org; wait_log fourth
  mail to fourth@example.org will be tried again in 1 s: cannot log in to the relay: *535* (glob)
  $ store 'localhost pbs open sesame' 600
  $ arrives() { send $1@example.org; eventually grep -q $1@ -r $BOX; jq -c "select(.to == [\"$1@example.org\"]) | [.tls, .login]" $BOX/*.json; }
  $ arrives fifth; use smtps://localhost; arrives sixth
  [true,true]
  [true,true]
  $ on head grep -rl sesame /var/spool/pawl
  /var/spool/pawl/server_priv/smtp_credentials

A line for another port gives no login. The log and the doctor say so, and the mail is kept until the line is mended.

  $ store 'localhost:587 pbs open sesame' 600; send seventh@example.org; wait_log seventh
  mail to seventh@example.org will be tried again in 1 s: the server does not log in, as no line of * begins with localhost or localhost:465: *530* (glob)
  $ on head pawl doctor | grep -E '^\w+ +mail'
  FAULT mail            the server does not log in, as no line of * (glob)
  $ store 'localhost:465 pbs open sesame' 600; eventually grep -q seventh@ -r $BOX; on head pawl doctor | grep -E '^\w+ +mail'
  ok    mail            the server has a password for localhost
