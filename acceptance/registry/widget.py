"""The placeholder provider `acme/widget` 1.0.0, and the URL paths at which it is published."""

from acceptance.registry.publishing import HOST_PLATFORM, Package, build_package

ZIP_PATH = f"/terraform-provider-widget_1.0.0_{HOST_PLATFORM}.zip"
CHECKSUMS_PATH = "/widget_1.0.0_SHA256SUMS"
VERSIONS_PATH = "/v1/providers/acme/widget/versions"
TAMPERED_PACKAGE = Package.from_files({"terraform-provider-widget_v1.0.0": b"something else"})


def build_widget(platform: str = HOST_PLATFORM) -> Package:
    return build_package("widget", "1.0.0", platform)
