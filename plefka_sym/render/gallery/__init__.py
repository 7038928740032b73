"""The gallery: a static site and a contact sheet, with one card for each diagram."""

from plefka_sym.render.gallery.build import gallery

__all__ = ["gallery"]
