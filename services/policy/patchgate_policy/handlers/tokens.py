"""API tokens, and the sessions and login codes that stand for them. Only hashes are stored."""

import hashlib
import secrets
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import case, delete, update
from sqlmodel import Session, col, select

from patchgate_contracts.base import Done, Page, Refused, not_a_cursor
from patchgate_contracts.people import Person
from patchgate_contracts.workspace import (
    Authenticate,
    CloseSession,
    CreateLoginCode,
    CreateToken,
    Identity,
    ListTokens,
    NewToken,
    OpenSession,
    RevokeToken,
    Secret,
    Token,
)
from patchgate_policy.records import Records
from patchgate_policy.settings import Settings
from patchgate_policy.tables import GrantRow, TokenRow
from patchgate_runtime.errors import SetupError
from patchgate_runtime.redaction import remember_secret
from patchgate_runtime.topology import DAY_S
from patchgate_runtime.transaction import Transaction

ADMIN = "admin"
PREFIXES = {"admin": "pga_", "viewer": "pgv_", "host": "pgh_", "person": "pgp_"}
LOGIN_CODE_S = 30 * 60
SESSION_S = 14 * DAY_S
PERSONS_TOKEN_DAYS = 30
UNKNOWN = "The token is unknown, revoked or expired. Ask an administrator for a new one."


def install_admin(tx: Transaction, settings: Settings) -> None:
    """Changing the installation's own token ends the old one, and its sessions."""
    tx.lock("admin token")
    secret = settings.admin_token or _admin_token_in(settings.data_dir)
    remember_secret(secret)
    row = _by_id(tx.session, ADMIN)
    if row is None:
        row = TokenRow(id=ADMIN, hash=_hash(secret), name=ADMIN, role="admin", created_at=tx.now.timestamp())
        tx.session.add(row)
    elif row.hash != _hash(secret):
        row.hash = _hash(secret)
        tx.session.exec(delete(GrantRow).where(col(GrantRow.token_id) == ADMIN))
    if settings.restored_at:
        _revoke_all_before(tx, settings.restored_at)


def _revoke_all_before(tx: Transaction, moment: float) -> None:
    """A backup cannot know what was revoked after it was taken."""
    older = (col(TokenRow.created_at) < moment, col(TokenRow.id) != ADMIN)
    tx.session.exec(update(TokenRow).where(*older).values(revoked=True))
    lasts_s = case((col(GrantRow.single_use), LOGIN_CODE_S), else_=SESSION_S)
    tx.session.exec(delete(GrantRow).where(col(GrantRow.expires_at) - lasts_s < moment))


def create(tx: Transaction, request: CreateToken) -> NewToken:
    if not (name := " ".join(request.name.split())):
        raise Refused("invalid", "name: it is empty. Name the person or machine that the token is for.")
    if (request.role == "person") != (request.owner is not None):
        raise Refused("invalid", "role: a person makes their own token, after signing in with GitHub.")
    secret, records = _secret(PREFIXES[request.role]), Records(tx.session)
    days = request.expires_in_days or (PERSONS_TOKEN_DAYS if request.owner else None)
    keys = request.projects and sorted(
        {records.project(records.key_of(each)).key for each in request.projects}
    )
    row = TokenRow(
        id=secrets.token_hex(6),
        hash=_hash(secret),
        name=name,
        role=request.role,
        created_at=tx.now.timestamp(),
        expires_at=days and tx.now.timestamp() + days * DAY_S,
        projects=keys,
        own_work_only=request.role == "host",
        github_id=request.owner,
    )
    tx.session.add(row)
    return NewToken(**dict(_shown(row)), secret=secret)


def open_persons_session(tx: Transaction, person: Person) -> Secret:
    now, secret = tx.now.timestamp(), _secret("pgs_")
    tx.session.exec(delete(TokenRow).where(col(TokenRow.is_session), col(TokenRow.expires_at) < now))
    # Their roles are read by login, so their tokens follow a change of it.
    tx.session.exec(update(TokenRow).where(col(TokenRow.github_id) == person.id).values(name=person.login))
    row = TokenRow(
        id=secrets.token_hex(6),
        hash=_hash(secret),
        name=person.login,
        role="person",
        created_at=now,
        expires_at=now + SESSION_S,
        github_id=person.id,
        is_session=True,
    )
    tx.session.add(row)
    return Secret(secret=secret)


def forget_project(tx: Transaction, key: str) -> None:
    """Its key may pass to another repository."""
    for row in tx.session.exec(select(TokenRow)):
        if row.projects and key in row.projects:
            row.projects = [each for each in row.projects if each != key]


def page(session: Session, request: ListTokens) -> Page[Token]:
    query = (
        select(TokenRow).filter_by(is_session=False).order_by(col(TokenRow.position)).limit(request.limit + 1)
    )
    if request.owner:
        query = query.filter_by(github_id=request.owner)
    if request.after:
        if not (last := _by_id(session, request.after)):
            raise not_a_cursor()
        query = query.where(col(TokenRow.position) > last.position)
    rows = session.exec(query).all()
    items = [_shown(row) for row in rows[: request.limit]]
    return Page(items=items, next=items[-1].id if len(rows) > request.limit else None)


def revoke(tx: Transaction, request: RevokeToken) -> Done:
    row = _by_id(tx.session, request.token_id)
    if row is None or request.role not in (None, row.role) or request.owner not in (None, row.github_id):
        kind = request.role or "token"
        raise Refused("not_found", f"There is no {kind} {request.token_id[:40]}. List them to see their ids.")
    if row.id == ADMIN:
        raise Refused(
            "conflict",
            "This is the installation's own token. To replace it, change PATCHGATE_ADMIN_TOKEN or delete "
            "the file admin-token in the data folder, and restart.",
        )
    row.revoked = True
    return Done()


def authenticate(session: Session, request: Authenticate) -> Identity:
    """Without its roles, which may need GitHub."""
    row = _by_secret(session, request.secret)
    if row is None and (grant := session.get(GrantRow, _hash(request.secret))) and not grant.single_use:
        row = _granted(session, grant, datetime.now(UTC))
    return Identity.model_validate(_valid(row), from_attributes=True)


def create_login_code(tx: Transaction, request: CreateLoginCode) -> Secret:
    return _grant(tx, _valid(_by_secret(tx.session, request.secret)), single_use=True)


def open_session(tx: Transaction, request: OpenSession) -> Secret:
    tx.lock(f"login:{_hash(request.secret)}")
    row = _by_secret(tx.session, request.secret)
    if row is None and (code := tx.session.get(GrantRow, _hash(request.secret))) and code.single_use:
        row = _granted(tx.session, code, tx.now)
        tx.session.delete(code)
    if row is None and request.secret.startswith("pgl_"):
        raise Refused("unauthorized", "This link was used or has expired. Run `patchgate login` for another.")
    return _grant(tx, _valid(row), single_use=False)


def close_session(tx: Transaction, request: CloseSession) -> Done:
    tx.session.exec(delete(GrantRow).where(col(GrantRow.hash) == _hash(request.secret)))
    tx.session.exec(delete(TokenRow).filter_by(hash=_hash(request.secret), is_session=True))
    return Done()


def _grant(tx: Transaction, token: TokenRow, *, single_use: bool) -> Secret:
    if token.role == "host":
        raise Refused("forbidden", "A host's token cannot log in. Use an admin or a viewer token.")
    now = tx.now.timestamp()
    secret, lasts_s = (_secret("pgl_"), LOGIN_CODE_S) if single_use else (_secret("pgs_"), SESSION_S)
    tx.session.exec(delete(GrantRow).where(col(GrantRow.expires_at) < now))
    tx.session.add(
        GrantRow(hash=_hash(secret), token_id=token.id, single_use=single_use, expires_at=now + lasts_s)
    )
    return Secret(secret=secret)


def _granted(session: Session, grant: GrantRow, now: datetime) -> TokenRow | None:
    return _by_id(session, grant.token_id) if grant.expires_at > now.timestamp() else None


def _valid(row: TokenRow | None) -> TokenRow:
    if row is None or row.revoked or _shown(row).expired:
        raise Refused("unauthorized", UNKNOWN)
    return row


def _by_id(session: Session, token_id: str) -> TokenRow | None:
    return session.exec(select(TokenRow).where(TokenRow.id == token_id.strip().lower())).first()


def _by_secret(session: Session, secret: str) -> TokenRow | None:
    return session.exec(select(TokenRow).where(TokenRow.hash == _hash(secret))).first()


def _shown(row: TokenRow) -> Token:
    return Token.model_validate(row, from_attributes=True)


def _secret(prefix: str) -> str:
    return prefix + secrets.token_hex(24)


def _hash(secret: str) -> str:
    # The secrets are random and long, so a slow hash would add nothing.
    return hashlib.sha256(secret.strip().encode()).hexdigest()


def _admin_token_in(folder: Path) -> str:
    path = folder / "admin-token"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        if not (secret := path.read_text(encoding="utf-8-sig").strip()):
            secret = _secret(PREFIXES["admin"])
            path.write_text(f"{secret}\n")
    except (OSError, ValueError) as error:
        raise SetupError(
            f"Cannot keep the admin token in {path} ({error}). Set PATCHGATE_ADMIN_TOKEN."
        ) from None
    return secret
