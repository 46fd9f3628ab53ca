"""How much a reader decodes."""

from easyinput.reading.decoder import Decoder


def rows_decoded_from_now(monkeypatch):
    """A list that gets the rows of each block. Older readers may still decode ahead, and do not count."""
    rows = []
    new_decoders = set()
    create, decode = Decoder.__init__, Decoder.__call__

    def noted_create(decoder, *arguments, **options):
        create(decoder, *arguments, **options)
        new_decoders.add(decoder)

    def noted_decode(decoder, records, chosen=None):
        if decoder in new_decoders:
            rows.append(records.rows)
        return decode(decoder, records, chosen)

    monkeypatch.setattr(Decoder, "__init__", noted_create)
    monkeypatch.setattr(Decoder, "__call__", noted_decode)
    return rows
