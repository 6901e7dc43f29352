"""The settings of an export."""

from pydantic import Field
from pydantic_settings import BaseSettings

from crawler.settings.sections import (
    AttachmentSettings,
    ConfluenceSettings,
    CrawlSettings,
    HookSettings,
    OutputSettings,
    RetrySettings,
)


class Settings(BaseSettings):
    confluence: ConfluenceSettings = Field(default_factory=ConfluenceSettings)
    crawl: CrawlSettings = Field(default_factory=CrawlSettings)
    output: OutputSettings = Field(default_factory=OutputSettings)
    attachments: AttachmentSettings = Field(default_factory=AttachmentSettings)
    retry: RetrySettings = Field(default_factory=RetrySettings)
    post_crawl_hook: HookSettings = Field(default_factory=HookSettings)
