"""Every error the package raises, grouped by what the caller can do about it.

CrawlerError
├── SettingsError         fix a setting or a target
│   └── PageNotFoundError there is no such page, or the account may not see it
├── AuthError             fix the credentials or their permissions
├── SiteError             Confluence cannot be used right now
├── RequestError          one request failed for good; an export carries on where it can
├── ConversionError       one body cannot be read
├── DeletionGuardError    too much would be deleted; allow it or look at the site
├── StateError            a stream's state is damaged, locked or another site's
└── FolderError           the export folder cannot be used
    └── FileError         one file cannot be written; an export carries on

A message is one line that names the cause and the way out. It never holds a secret or a signed URL.
"""

from crawler.result import ExportResult


class CrawlerError(Exception):
    exit_code = 1


class SettingsError(CrawlerError):
    exit_code = 2


class PageNotFoundError(SettingsError):
    pass


class AuthError(CrawlerError):
    exit_code = 3


class SiteError(CrawlerError):
    pass


class RequestError(CrawlerError):
    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def refused(self) -> bool:
        return self.status in (401, 403)


class ConversionError(CrawlerError):
    pass


class DeletionGuardError(CrawlerError):
    """Raised when the run has done everything else, which `result` tells."""

    def __init__(self, message: str = "", result: ExportResult | None = None) -> None:
        super().__init__(message)
        self.result = result or ExportResult("")


class StateError(CrawlerError):
    pass


class FolderError(CrawlerError):
    pass


class FileError(FolderError):
    pass
