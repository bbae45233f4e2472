"""Who is calling."""

from dataclasses import dataclass

from quartermaster.model.names import check_identifier


@dataclass(frozen=True)
class Account:
    name: str

    def __post_init__(self) -> None:
        check_identifier(self.name, "The user name")
