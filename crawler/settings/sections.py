"""The sections of the settings, as the YAML file has them."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr

from crawler.model import BodyFormat


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class ConfluenceSettings(Section):
    url: str | None = None
    username: str | None = None
    token: SecretStr | None = None
    token_file: Path | None = None
    space: list[str] = Field(default_factory=list)
    api_url: str | None = None
    flavour: Literal["auto", "cloud", "datacenter"] = "auto"
    auth_mode: Literal["auto", "classic", "scoped"] = "auto"
    cloud_id: str | None = None
    cookie: SecretStr | None = None
    cookie_file: Path | None = None
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    anonymous: bool = False
    ca_bundle: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None


class CrawlSettings(Section):
    mode: Literal["updates", "full"] = "updates"
    dry_run: bool = False
    strict: bool = False
    allow_mass_delete: bool = False
    rebuild: bool = False
    rate_limit_rpm: int = Field(1200, ge=1)
    concurrency: int = Field(16, ge=1)
    survey: bool = True
    body_format: BodyFormat = "adf"
    blogposts: bool = True
    archived: bool = False
    comments: bool = True
    exclude_pages: list[str] = Field(default_factory=list)
    exclude_labels: list[str] = Field(default_factory=list)
    exclude_restricted: bool = False
    seeds: list[str] = Field(default_factory=list)
    max_depth: int = Field(0, ge=0)
    follow_children: bool = False


class OutputSettings(Section):
    dir: Path = Path("output")
    profile: Literal["flat", "tree", "mkdocs", "obsidian"] = "flat"


class AttachmentSettings(Section):
    download: bool = True
    max_size_mb: float = Field(100, ge=0)
    concurrency: int = Field(8, ge=1)
    exclude_types: list[str] = Field(default_factory=list)


class RetrySettings(Section):
    max_attempts: int = Field(5, ge=1)
    initial_backoff_ms: int = Field(1000, ge=1)
    max_wait_seconds: float = Field(3600, gt=0)
    timeout_seconds: float = Field(60, gt=0)


class HookSettings(Section):
    command: list[str] = Field(default_factory=list)
