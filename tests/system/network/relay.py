#!/usr/bin/python3
"""An SMTP server on the loopback. Usage: relay FOLDER PORT plain|starttls|login|smtps

FOLDER holds cert.pem and key.pem. Each mail becomes FOLDER/NUMBER.json, as Python's own parser reads it.
With `login` or `smtps`, only the account pbs with the password "open sesame" may send.
The mailbox `nobody` does not exist, and `busy` is full the first time.
"""

import asyncio
import json
import ssl
import sys
import time
from email import message_from_bytes, policy
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

FOLDER = Path(sys.argv[1])
PORT = int(sys.argv[2])
MODE = sys.argv[3]


class Mailboxes:
    is_full = True

    async def handle_RCPT(
        self,
        _server: SMTP,
        _session: Session,
        envelope: Envelope,
        to: str,
        _options: list[str],
    ) -> str:
        if to.startswith("nobody@"):
            return "550 no such mailbox"
        if to.startswith("busy@") and self.is_full:
            self.is_full = False
            return "452 mailbox full"
        envelope.rcpt_tos.append(to)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        message = message_from_bytes(envelope.content, policy=policy.default)
        mail = {
            "to": envelope.rcpt_tos,
            "tls": server.transport.get_extra_info("ssl_object") is not None,
            "login": bool(session.authenticated),
            "ascii": envelope.content.isascii(),
            "defects": len(message.defects) + sum(len(value.defects) for value in message.values()),
            "headers": {name: str(value) for name, value in message.items()},
            "body": message.get_content(),
        }
        draft = FOLDER / f"draft.{PORT}"
        draft.write_text(json.dumps(mail))
        draft.rename(FOLDER / f"{time.time_ns()}.json")
        return "250 OK"


def authenticate(
    _server: SMTP,
    _session: Session,
    _envelope: Envelope,
    _mechanism: str,
    given: LoginPassword,
) -> AuthResult:
    (FOLDER / "saw-a-password").touch()
    return AuthResult(success=given == (b"pbs", b"open sesame"), handled=False)


async def main() -> None:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(FOLDER / "cert.pem", FOLDER / "key.pem")
    mailboxes = Mailboxes()
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(
            mailboxes,
            hostname="relay",
            enable_SMTPUTF8=MODE != "plain",
            tls_context=context if MODE in ("starttls", "login") else None,
            authenticator=authenticate,
            auth_required=MODE in ("login", "smtps"),
            auth_require_tls=False,
        ),
        "127.0.0.1",
        PORT,
        ssl=context if MODE == "smtps" else None,
    )
    (FOLDER / f"up.{PORT}").touch()
    await server.serve_forever()


asyncio.run(main())
