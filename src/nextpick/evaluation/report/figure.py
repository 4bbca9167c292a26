from io import BytesIO

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=96)
        return buffer.getvalue()
