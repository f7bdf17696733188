"""Installs packages of conda-forge, with no conda tool: `python conda_forge.py PREFIX PACKAGE...`."""

import asyncio
import sys

import rattler


async def install(prefix: str, packages: list[str]) -> None:
    client = rattler.Client.default_client()  # It repeats a download that fails.
    gateway = rattler.Gateway(client=client, show_progress=True)
    records = await rattler.solve(["conda-forge"], packages, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, client=client)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
