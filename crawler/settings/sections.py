"""The sections of the settings, as the YAML file has them. docs/settings.md repeats each description."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from crawler.addresses import origin
from crawler.model import BodyFormat
from crawler.settings.values import (
    ANY_CASE,
    Arguments,
    CloudId,
    FileTypes,
    Headers,
    Labels,
    LocalPath,
    MacroRules,
    Number,
    Secret,
    SpacePatterns,
    Switch,
    Text,
    Texts,
    Url,
    UrlOrNone,
    Urls,
    Whole,
)

# What signs in to a site, and what says where that is sent.
CREDENTIALS = (
    *("username", "token", "token_file", "cookie", "cookie_file", "headers", "client_cert", "client_key"),
    *("api_url", "cloud_id"),
)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        hide_input_in_errors=True,
        allow_inf_nan=False,
        defer_build=True,
        validate_assignment=True,
    )


class ConfluenceSettings(Section):
    url: Url | None = Field(default=None, description="Any URL of the site; otherwise taken from a target")
    username: Text | None = Field(default=None, description="Your email on Cloud; unset for a bearer token")
    token: Secret | None = Field(default=None, description="API, OAuth or personal access token")
    token_file: LocalPath | None = Field(default=None, description="A file that holds the token")
    space: Texts = Field(default=[], description="What to export: space keys, space URLs or page URLs")
    api_url: Url | None = Field(default=None, description="A gateway to send requests to; otherwise detected")
    flavour: Annotated[Literal["auto", "cloud", "datacenter"], ANY_CASE] = Field(
        default="auto", description="The kind of site"
    )
    auth_mode: Annotated[Literal["auto", "classic", "scoped"], ANY_CASE] = Field(
        default="auto", description="Whether a Cloud token goes to the site (classic) or its gateway (scoped)"
    )
    cloud_id: CloudId | None = Field(default=None, description="Names the gateway; otherwise detected")
    cookie: Secret | None = Field(default=None, description="A session cookie, as name=value")
    cookie_file: LocalPath | None = Field(default=None, description="A file that holds the cookie")
    headers: Headers = Field(default={}, description="Extra headers for requests to the site")
    anonymous: Switch = Field(default=False, description="Export what the public sees, with no credentials")
    ca_bundle: LocalPath | None = Field(default=None, description="A PEM file of authorities to trust")
    client_cert: LocalPath | None = Field(default=None, description="A PEM client certificate")
    client_key: LocalPath | None = Field(default=None, description="Its key, when in a file of its own")
    aliases: Urls = Field(default=[], description="Other base URLs under which pages link to this site")
    jira_url: UrlOrNone = Field(
        default=None, description="Where issue keys lead, when the macro does not say"
    )

    _ties: dict[str, tuple[str, object]] = PrivateAttr(default={})
    """For each credential that was given with a site: the origin, and the value."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in CREDENTIALS:
            self.tie([name], None)

    def tie(self, names: Collection[str], site: str | None) -> None:
        """Note the origin that these credentials were given with; None if they may go to any."""
        ties = {name: tie for name, tie in self._ties.items() if name not in names}
        self._ties = ties | {name: (site, getattr(self, name)) for name in names if site}

    def for_site(self, url: str) -> Self:
        """Without the credentials that were given with another site. A target, too, can name the site."""
        foreign = {
            name: type(self).model_fields[name].default
            for name, (site, value) in self._ties.items()
            if site != origin(url) and getattr(self, name) == value
        }
        return self.model_copy(update=foreign)


class CrawlSettings(Section):
    mode: Annotated[Literal["updates", "recent", "full"], ANY_CASE] = Field(
        default="updates", description="How much to ask of the site"
    )
    recent_minutes: Whole = Field(
        default=60, ge=0, description="A `recent` run lists everything if the last listing is older"
    )
    dry_run: Switch = Field(default=False, description="Show what would change and write nothing")
    strict: Switch = Field(default=False, description="Exit 4 unless the export is complete")
    allow_mass_delete: Switch = Field(default=False, description="Lift the guard on deleting many pages")
    rebuild: Switch = Field(default=False, description="Set a damaged manifest aside and export again")
    rate_limit_rpm: Whole = Field(default=1200, ge=1, description="Most requests a minute")
    concurrency: Whole = Field(default=16, ge=1, description="API requests in flight")
    survey: Switch = Field(
        default=True, description="Use bulk lists and search, and ask only a few pages for details"
    )
    body_format: Annotated[BodyFormat, ANY_CASE] = Field(
        default="adf", description="How Cloud pages are read; Data Center has only storage"
    )
    blogposts: Switch = Field(default=True, description="Export blog posts")
    archived: Switch = Field(default=False, description="Export archived pages")
    comments: Switch = Field(default=True, description="Export comments")
    exclude_pages: Texts = Field(default=[], description="Page ids or URLs to leave out, with descendants")
    exclude_labels: Labels = Field(
        default=[], description="Leave out pages with one of these labels, but not their children"
    )
    exclude_restricted: Switch = Field(
        default=False, description="Leave out pages with a view restriction, own or inherited"
    )
    seeds: Texts = Field(default=[], description="Page URLs from which a link crawl starts")
    max_depth: Whole = Field(default=0, ge=0, description="How many links to follow from a seed")
    follow_children: Switch = Field(default=False, description="Let the crawl follow child pages like links")
    all_spaces: Switch = Field(
        default=False, description="Export every space, personal and archived ones too"
    )
    exclude_spaces: SpacePatterns = Field(
        default=[], description="Space keys or patterns to leave out, such as `~*,TMP`"
    )
    open_spaces: SpacePatterns = Field(
        default=[], description="Keys or patterns of spaces to treat as open to everyone"
    )
    history: Switch = Field(default=False, description="Also commit each page version to Git")
    keep_sources: Switch = Field(default=False, description="Keep what Confluence sent beside the Markdown")
    render_macros: Labels = Field(
        default=[], description="Macros that the site is asked to render: names, or `unknown`"
    )


class OutputSettings(Section):
    """A folder remembers `profile`, `names` and `redirects`: only those in `model_fields_set` change it."""

    dir: LocalPath = Field(default=Path("output"), description="The export folder")
    profile: Annotated[
        Literal["flat", "tree", "mkdocs", "obsidian", "docusaurus", "azure-wiki"], ANY_CASE
    ] = Field(default="flat", description="Layout and dialect")
    names: Annotated[Literal["ids", "titles"], ANY_CASE] = Field(
        default="ids", description="Whether the names of pages and folders hold the id, or the title alone"
    )
    redirects: Switch = Field(
        default=False, description="Write `redirects.json`, from old addresses to files"
    )


class MarkdownSettings(Section):
    macros: MacroRules = Field(
        default={}, description="Read a macro as a known one, leave it out, or keep only its body"
    )


class AttachmentSettings(Section):
    download: Switch = Field(default=True, description="Save attachments")
    # It goes into a digest, in which 0 and 0.0 would differ.
    max_size_mb: Number = Field(
        default=0, validate_default=True, ge=0, description="Skip larger files, in MiB; 0 is no limit"
    )
    concurrency: Whole = Field(default=8, ge=1, description="Downloads in flight")
    exclude_types: FileTypes = Field(default=[], description="Extensions or media types to skip")


class RetrySettings(Section):
    max_attempts: Whole = Field(default=5, ge=1, description="Attempts at one request")
    initial_backoff_ms: Whole = Field(default=1000, ge=0, description="The first wait between attempts")
    max_wait_seconds: Number = Field(default=3600, gt=0, description="How long to wait out throttling")
    timeout_seconds: Number = Field(default=60, gt=0, description="How long a reply may stay silent")


class HookSettings(Section):
    command: Arguments = Field(default=[], description="What the command runs after an export")


SECTIONS: dict[str, type[Section]] = {
    "confluence": ConfluenceSettings,
    "crawl": CrawlSettings,
    "output": OutputSettings,
    "attachments": AttachmentSettings,
    "retry": RetrySettings,
    "post_crawl_hook": HookSettings,
    "markdown": MarkdownSettings,
}
