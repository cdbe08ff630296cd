"""The text layer of a PDF. PDFium reads the older court judgments that pypdf garbles."""

from jbert_recipes.corpus.files import File
from jbert_recipes.corpus.limits import MAX_WHOLE_BYTES, check_size
from jbert_recipes.errors import JbertError, first_line


def pdf_text(file: File) -> str:
    import pypdfium2

    check_size(file.size, file.name, MAX_WHOLE_BYTES)
    pages, size = [], 0
    try:
        with pypdfium2.PdfDocument(file.read_bytes()) as document:
            for page in document:
                pages.append(page.get_textpage().get_text_range())
                page.close()
                check_size(size := size + len(pages[-1].encode()), file.name)
    except pypdfium2.PdfiumError as error:
        raise JbertError(f"{file.name} is not a readable PDF: {first_line(error)}") from None
    # A scanner may stamp a page number, which is not the page's text.
    if not any(character.isalpha() for page in pages for character in page):
        raise JbertError(f"{file.name} has no text layer; if it is a scan, run OCR on it first")
    # PDFium marks a hyphen at the end of a line with U+FFFE.
    return "\n".join(pages).replace("\r\n", "\n").replace("\ufffe", "")
