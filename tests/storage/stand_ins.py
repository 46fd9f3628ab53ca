"""Local stand-ins for stores, which the stores' real client libraries talk to.

Each has a `root` URL, `put` and `get` for an object below it, and `deny` for a folder. The servers for GCS
and Azure answer only the requests that the contract needs, as those stores' REST references describe them.
"""

import errno
import json
import threading
import zlib
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow.fs
from fsspec.implementations.arrow import ArrowFSWrapper
from werkzeug import Request, Response
from werkzeug.serving import make_server

_PAGE = 2
_DATE = "Mon, 01 Jan 2024 00:00:00 GMT"


class S3:
    root = "s3://shop"

    def __init__(self, server):
        self.put = server.put
        self.get = server.get
        self._server = server

    def deny(self, folder):
        def fault(request):
            return "403" if folder in request.path or f"prefix={folder}" in request.query else None

        self._server.fault = fault


class Server:
    """Objects in memory, behind a server on loopback."""

    def __init__(self):
        self.objects = {}
        self.targets = []
        self._denied = []
        self._server = make_server("127.0.0.1", 0, Request.application(self._logged), threaded=True)
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True)
        self._thread.start()

    def stop(self):
        self._server.shutdown()
        self._thread.join(30)

    def put(self, key, content):
        self.objects[key] = content

    def get(self, key):
        return self.objects[key]

    def deny(self, folder):
        self._denied.append(folder)

    def _logged(self, request):
        self.targets.append(request.environ["RAW_URI"])
        return self._answer(request)

    def _is_denied(self, key):
        return key.startswith(tuple(self._denied))

    def _version(self, key):
        return str(zlib.crc32(self.objects[key]))

    def _page(self, prefix, delimiter, token):
        """Folders, keys, and the token of the next page."""
        names = set()
        for key in self.objects:
            if key.startswith(prefix):
                head, slash, _ = key.removeprefix(prefix).partition("/")
                names.add(prefix + head + slash if delimiter else key)
        start = int(token or 0)
        page = sorted(names)[start : start + _PAGE]
        following = str(start + _PAGE) if start + _PAGE < len(names) else ""
        keys = [name for name in page if name in self.objects]
        return [name for name in page if name not in keys], keys, following

    def _content(self, key, span):
        content = self.objects[key]
        headers = {"ETag": f'"{self._version(key)}"', "Last-Modified": _DATE, "x-ms-blob-type": "BlockBlob"}
        if not span:
            return Response(content, 200, headers)
        first, last = map(int, span.removeprefix("bytes=").split("-"))
        if first >= len(content):
            return Response(status=416)
        last = min(last, len(content) - 1)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
        return Response(content[first : last + 1], 206, headers)


class Web(Server):
    def __init__(self):
        super().__init__()
        self.root = self.endpoint
        self.redirects = {}
        self.settings = {}

    def _answer(self, request):
        key = request.path[1:]
        if key in self.redirects:
            # Werkzeug's own Response would respell the location.
            def redirect(environ, start_response):
                start_response("302 Found", [("Location", self.redirects[key])])
                return []

            return redirect
        if self._is_denied(key):
            return Response(status=403)
        return (
            self._content(key, request.headers.get("Range")) if key in self.objects else Response(status=404)
        )


class Gcs(Server):
    root = "gs://shop"

    @property
    def settings(self):
        return {"gs": {"token": "anon", "project": "none", "endpoint_url": self.endpoint}}

    def _answer(self, request):
        key = request.path.partition("/b/shop/o/")[2]
        if request.method == "POST":
            _, about, content, _ = request.data.split(b"--" + request.mimetype_params["boundary"].encode())
            key = json.loads(about.partition(b"\n\n")[2])["name"]
        if self._is_denied(key or request.args.get("prefix", "")):
            return self._json({"error": {"code": 403, "message": "Caller does not have access."}}, 403)
        if request.method == "POST":
            self.put(key, content.partition(b"\n\n")[2].removesuffix(b"\n"))
        if not key:
            return self._listing(request.args)
        if key not in self.objects:
            return self._json({"error": {"code": 404, "message": "No such object."}}, 404)
        if request.method == "DELETE":
            del self.objects[key]
            return Response(status=204)
        if request.args.get("alt") == "media":
            return self._content(key, request.headers.get("Range"))
        return self._json(self._resource(key))

    def _listing(self, query):
        folders, keys, token = self._page(
            query.get("prefix", ""), query.get("delimiter"), query.get("pageToken")
        )
        page = {"kind": "storage#objects", "prefixes": folders, "items": list(map(self._resource, keys))}
        return self._json(page | {"nextPageToken": token} if token else page)

    def _resource(self, key):
        return {
            "bucket": "shop",
            "name": key,
            "size": str(len(self.get(key))),
            "generation": self._version(key),
        }

    def _json(self, body, status=200):
        return Response(json.dumps(body), status, mimetype="application/json")


class Azure(Server):
    root = "az://shop"

    @property
    def settings(self):
        connection = f"AccountName=account;AccountKey=ZHVtbXk=;BlobEndpoint={self.endpoint}/account"
        return {"abfs": {"connection_string": connection}}

    def _answer(self, request):
        key = request.path.partition("/account/shop/")[2]
        if self._is_denied(key or request.args.get("prefix", "")):
            return self._error(403, "AuthorizationPermissionMismatch")
        if not key:
            return self._listing(request.args) if request.args.get("comp") == "list" else Response()
        if request.method == "PUT":
            if key in self.objects and request.headers.get("If-None-Match") == "*":
                return self._error(409, "BlobAlreadyExists")
            self.put(key, request.data)
            return Response(status=201)
        if key not in self.objects:
            return self._error(404, "BlobNotFound")
        if request.method == "DELETE":
            del self.objects[key]
            return Response(status=202)
        return self._content(key, request.headers.get("x-ms-range"))

    def _listing(self, query):
        prefix = query.get("prefix", "")
        folders, keys, token = self._page(prefix, query.get("delimiter"), query.get("marker"))
        entries = [f"<BlobPrefix><Name>{escape(name)}</Name></BlobPrefix>" for name in folders]
        entries += [
            f"<Blob><Name>{escape(key)}</Name><Properties><Last-Modified>{_DATE}</Last-Modified>"
            f"<Etag>{self._version(key)}</Etag><Content-Length>{len(self.get(key))}</Content-Length>"
            "<BlobType>BlockBlob</BlobType></Properties></Blob>"
            for key in keys
        ]
        return Response(
            f'<EnumerationResults ServiceEndpoint="{self.endpoint}/account" ContainerName="shop">'
            f"<Prefix>{escape(prefix)}</Prefix><Delimiter>{query.get('delimiter', '')}</Delimiter>"
            f"<Blobs>{''.join(entries)}</Blobs><NextMarker>{token}</NextMarker></EnumerationResults>",
            mimetype="application/xml",
        )

    def _error(self, status, code):
        body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"
        return Response(body, status, {"x-ms-error-code": code}, mimetype="application/xml")


class Arrow:
    """fsspec's wrapper around one of Arrow's file systems, as behind hdfs://, over a local folder."""

    def __init__(self, folder):
        self._folder = folder
        self._denied = denied = []
        self.root = f"hdfs://{folder}"

        class Hadoop(ArrowFSWrapper):
            protocol = "hdfs"

            def __init__(self):
                super().__init__(pyarrow.fs.LocalFileSystem())

            def ls(self, path, **options):
                # The disk itself would let root list anything.
                if path.startswith(tuple(denied)):
                    raise PermissionError(errno.EACCES, "Permission denied")
                return super().ls(path, **options)

        self.file_system = Hadoop

    def put(self, key, content):
        path = Path(self._folder, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def get(self, key):
        return Path(self._folder, key).read_bytes()

    def deny(self, folder):
        self._denied.append(f"{self._folder}/{folder}")
