"""Confluence Data Center and Server."""

from crawler.confluence.datacenter.client import DataCenterClient

__all__ = ["DataCenterClient"]
