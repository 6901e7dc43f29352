"""Which attachments could run a script if a site served them. Pure.

A web server goes by a file's ending, so such a file is published under an ending that means text.
"""

import posixpath
import re

# What browsers show as HTML or XML, what servers execute, and what generators build as a page.
_ACTIVE_ENDING = re.compile(
    r"|\.(?:[sxmpd]?html?|xhtm?|mht|hta|xml|xslt?|xsd|xbl|xpdl|wsdl|rss|atom|rdf|mml|svgz?|[mc]?js|swf"
    r"|php\d?|phar|aspx?|jspx?|cgi|mdx?|markdown|mdown|mkdn?)",
    re.IGNORECASE,
)
_ACTIVE_ELEMENTS = {
    "script",
    "handler",
    "iframe",
    "frame",
    "embed",
    "object",
    "applet",
    "meta",
    "base",
    "form",
}
_ACTIVE_VALUE = re.compile(r"(?:java|vb)script:|^data:(?!image/|font/)", re.IGNORECASE)


def has_active_ending(path: str) -> bool:
    """With no ending, a server or a browser may go by the content."""
    return bool(_ACTIVE_ENDING.fullmatch(posixpath.splitext(path)[1]))


def is_harmless_svg(content: bytes) -> bool:
    """Whether it is well-formed, and holds nothing that runs when it is opened on its own."""

    def check_element(name: str, attributes: dict[str, str]) -> None:
        if name.rpartition(":")[2].lower() in _ACTIVE_ELEMENTS:
            raise ValueError(name)
        for key, value in attributes.items():
            is_handler = key.rpartition(":")[2].lower().startswith("on")
            if is_handler or _ACTIVE_VALUE.search("".join(value.split())):
                raise ValueError(key)

    def check_instruction(target: str, _: str) -> None:
        if target.lower() == "xml-stylesheet":  # XSLT can write a script
            raise ValueError(target)

    def check_entity(name: str, is_parameter: bool, *_: str | None) -> None:
        if is_parameter:  # behind one, declarations could hide from this parser but not from a browser's
            raise ValueError(name)

    def refuse_undeclared(name: str, _: bool) -> None:
        raise ValueError(name)

    from xml.parsers import expat

    parser = expat.ParserCreate()
    parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)  # With no handler, nothing is loaded.
    parser.StartElementHandler = check_element
    parser.ProcessingInstructionHandler = check_instruction
    parser.EntityDeclHandler = check_entity
    parser.SkippedEntityHandler = refuse_undeclared
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError):
        return False
    return True
