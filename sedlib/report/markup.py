"""Pictures, tables and players as HTML that needs no other file. Text is escaped."""

import base64
import io
from html import escape

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sedlib.audio import to_mp3
from sedlib.data.noise import RATE


def to_png(figure: Figure) -> str:
    """Close a figure, and return it as a PNG file in base 64."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    plt.close(figure)
    return base64.b64encode(buffer.getvalue()).decode()


def image(png: str, alt: str) -> str:
    """What `to_png` gave, with a description for those who cannot see it."""
    return f'<img src="data:image/png;base64,{png}" alt="{escape(alt)}" style="max-width:100%" width="750">'


def html_table(frame: pd.DataFrame, digits: int = 1) -> str:
    """A table that scrolls sideways where it does not fit."""
    html = frame.to_html(border=0, na_rep="–", float_format=lambda value: f"{value:,.{digits}f}")
    return f'<div class="sed-table" tabindex="0">{html}</div>'


def captioned(html: str, caption: str, source: str) -> str:
    """An image or a table, over its caption and where it comes from."""
    text = f'{escape(caption)} <span class="sed-source">{escape(source)}.</span>'
    return f'<figure class="sed">{html}<figcaption>{text}</figcaption></figure>'


def player(name: str, waveform: np.ndarray, credits: str = "", rate: int = RATE) -> str:
    """A named sound, brought to half of full scale. `credits` is HTML."""
    mp3 = base64.b64encode(to_mp3(0.5 * waveform / max(abs(waveform).max(), 1e-6), rate)).decode()
    audio = f'<audio controls aria-label="{escape(name)}" src="data:audio/mpeg;base64,{mp3}"></audio>'
    return f"<div>{escape(name)}<br>{audio}<br>{credits}</div>"
