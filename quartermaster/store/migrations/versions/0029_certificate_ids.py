"""Certificates can be looked up by thumbprint and by subject key identifier."""

import sqlalchemy as sa
from alembic import op

revision = "0029"
down_revision = "0028"


def upgrade() -> None:
    from quartermaster.model.certificates import key_identifier, read_certificates, thumbprint

    for column in ("thumbprint", "key_identifier"):
        op.add_column("certificates", sa.Column(column, sa.Text, nullable=False, server_default=""))
        op.create_index(f"certificates_by_{column}", "certificates", [column])
    connection = op.get_bind()
    update = sa.text(
        "UPDATE certificates SET thumbprint = :thumbprint, key_identifier = :key "
        "WHERE fingerprint = :row"
    )
    for row, pem in connection.execute(sa.text("SELECT fingerprint, pem FROM certificates")).all():
        certificate = read_certificates(pem.encode())[0]
        ids = {"thumbprint": thumbprint(certificate), "key": key_identifier(certificate)}
        connection.execute(update, {"row": row, **ids})
