"""What examinations add: 1,000 releases with trees of 150 packages, which all hold one of them."""

from functools import partial
from typing import Any

from catalogue import Catalogue
from endpoints import show
from harness import milliseconds


def examination(filled: Catalogue, root: str) -> dict[str, Any]:
    picked = filled.random.sample(range(3000), 148)
    purls = [root, *(f"pkg:npm/library-{at}@1.{at % 7}.0" for at in picked), "pkg:npm/everywhere@1.0.0"]
    packages = [
        {"purl": purl, "is_root": at == 0, "depends_on": purls[3 * at + 1 : 3 * at + 4], "integrity": "sha512-abc"}
        for at, purl in enumerate(purls)
    ]
    tools = [{"name": f"tool_{at}", "description": "Does a thing. " * 40, "inputSchema": {}} for at in range(25)]
    return {"started": True, "packages": packages, "tools": tools}


def examinations(filled: Catalogue) -> None:
    service = filled.service
    aliases = [f"{team}-s{at}" for team in filled.teams[:10] for at in range(200) if at % 10 < 5]
    ids = [service.api("GET", f"/servers/{alias}")["releases"][0]["id"] for alias in aliases]
    uploads = []
    for release, alias in zip(ids, aliases, strict=True):
        body = examination(filled, f"pkg:npm/%40acme/{alias}-mcp@1.4.2")
        uploads.append(milliseconds(partial(service.api, "PUT", f"/releases/{release}/examination", body)))
    print(f"   first     then  (ms)\n{uploads[0]:8.1f} {sorted(uploads)[len(uploads) // 2]:8.1f}  upload")
    show(service, "next job", partial(service.api, "POST", "/examinations/next", {}))
    paths = [f"/releases/{ids[0]}/{part}" for part in ["examination", "sbom", f"diff?from={ids[1]}"]]
    for path in [*paths, "/servers?dependency=everywhere"]:
        show(service, path, partial(service.send, "GET", f"/api/v1{path}"))
    block = '{"package": "pkg:npm/everywhere"}'
    show(service, "preview of a block", partial(service.send, "POST", "/api/v1/blocks/preview", block))
    print(f"{milliseconds(partial(service.send, 'POST', '/api/v1/blocks', block)):8.1f}           that block")
    assert not service.api("GET", f"/teams/team-0/check?package=pkg:npm/@acme/{aliases[0]}-mcp@1.4.2")["allowed"]
