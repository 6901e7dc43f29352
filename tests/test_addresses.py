import pytest

from crawler.addresses import Address, origin, parse_address

SITE = "https://example.com/wiki"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/spaces/ENG/pages/12/A+Title#Set-%C3%BCp", Address("12", space_key="ENG", anchor="Set-üp")),
        ("/spaces/ENG/pages/12?focusedCommentId=5#comment-5", Address("12", space_key="ENG")),
        ("/pages/resumedraft.action?draftId=12", Address("12")),
        ("/spaces/~a@b.example/overview", Address(space_key="~a@b.example")),
        ("/spaces/ENG/history/12", Address(space_key="ENG", side_view=True)),
        ("/pages/viewinfo.action?pageId=12", Address("12", side_view=True)),
        ("/display/ENG/C%2B%2B+notes", Address(space_key="ENG", title="C++ notes")),
        ("/display/ENG/2026/01/02/News", Address(None, "blogpost", "ENG", "News", "2026/01/02")),
        ("/spaces/ENG/blog/2026/01/02/12/News", Address("12", "blogpost", "ENG", None, "2026/01/02")),
        ("/spaces/ENG/blog/2026/01", Address(space_key="ENG", side_view=True)),
        ("/spaces/ENG/whiteboard/12", Address("12", "whiteboard", "ENG")),
        ("/download/attachments/12/a+b%20c.png?version=2", Address("12", file_name="a+b c.png")),
        (
            "/pages/viewpageattachments.action?pageId=12&preview=%2F12%2F34%2Fa.pdf",
            Address("12", file_name="a.pdf"),
        ),
        ("/rest/api/content/12/child/attachment/att34/download", Address("12", attachment_id="att34")),
        ("/x/AgAg", Address("2097154")),
        ("/x/_QN0CQ", Address("158598137")),
        ("/x/-jCKDQ", Address("227160318")),
        ("/people/712020:abc", None),
        ("/pages/viewpage.action?pageId=../1", None),
    ],
)
def test_what_a_url_names(path, expected):
    assert parse_address(SITE + path, SITE) == expected


@pytest.mark.parametrize(
    "url",
    [
        "https://other.example/wiki/x/AgAg",
        "https://example.com/wiki2/x/AgAg",
        "https://[",
        "mailto:a@b.example",
    ],
)
def test_other_places_are_not_ours(url):
    assert parse_address(url, SITE) is None


def test_an_origin_has_one_spelling():
    assert origin("HTTPS://user:secret@Example.com:443/wiki") == "https://example.com"
    assert origin("http://[::1]:8090/x") == "http://[::1]:8090"
