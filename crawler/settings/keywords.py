"""The keys that `Settings(...)` takes, for type checkers. A test keeps them equal to the sections' own."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypedDict

from pydantic import BaseModel, SecretStr

FilePath = str | PathLike[str]


class ConfluenceKeys(TypedDict, total=False):
    url: str | None
    username: str | None
    token: str | SecretStr | None
    token_file: FilePath | None
    space: Sequence[str]
    api_url: str | None
    flavour: str
    auth_mode: str
    cloud_id: str | None
    cookie: str | SecretStr | None
    cookie_file: FilePath | None
    headers: Mapping[str, str | SecretStr]
    anonymous: bool
    ca_bundle: FilePath | None
    client_cert: FilePath | None
    client_key: FilePath | None
    aliases: Sequence[str]
    jira_url: str | None


class CrawlKeys(TypedDict, total=False):
    mode: str
    recent_minutes: int
    dry_run: bool
    strict: bool
    allow_mass_delete: bool
    rebuild: bool
    rate_limit_rpm: int
    concurrency: int
    survey: bool
    body_format: str
    blogposts: bool
    archived: bool
    comments: bool
    exclude_pages: Sequence[str | int]
    exclude_labels: Sequence[str]
    exclude_restricted: bool
    seeds: Sequence[str]
    max_depth: int
    follow_children: bool
    all_spaces: bool
    exclude_spaces: Sequence[str]
    open_spaces: Sequence[str]
    history: bool
    keep_sources: bool
    render_macros: Sequence[str]


class OutputKeys(TypedDict, total=False):
    dir: FilePath
    profile: str
    names: str
    redirects: bool


class AttachmentKeys(TypedDict, total=False):
    download: bool
    max_size_mb: float
    concurrency: int
    exclude_types: Sequence[str]


class RetryKeys(TypedDict, total=False):
    max_attempts: int
    initial_backoff_ms: int
    max_wait_seconds: float
    timeout_seconds: float


class HookKeys(TypedDict, total=False):
    command: Sequence[str]


class MarkdownKeys(TypedDict, total=False):
    macros: Mapping[str, str]


class SectionKeys(TypedDict, total=False):
    confluence: ConfluenceKeys | BaseModel
    crawl: CrawlKeys | BaseModel
    output: OutputKeys | BaseModel
    attachments: AttachmentKeys | BaseModel
    retry: RetryKeys | BaseModel
    post_crawl_hook: HookKeys | BaseModel
    markdown: MarkdownKeys | BaseModel
