"""TLS certificates, proxies, tokens, and `login`."""

import base64
import hashlib
import re
import ssl
import subprocess
import urllib.request
from urllib.parse import urlencode

from acceptance.registry.fixture import RegistryFixture, assert_init_fails, format_required_provider
from acceptance.registry.publishing import Registry
from acceptance.registry.servers import PROXIED_HOST, Proxy, Request, Response, create_json_response, create_redirect
from acceptance.registry.widget import VERSIONS_PATH
from acceptance.support.network import serve_in_background


def test_only_trusted_certificates_are_accepted(fixture: RegistryFixture) -> None:
    site = fixture.start_site("127.0.0.1", fixture.keys.self_signed)
    Registry(site, site, fixture.keys.publisher).publish_provider("widget", "1.0.0")
    project = fixture.create_project(format_required_provider(f"{site.host}/acme/widget"))
    assert_init_fails(project, "certificate")
    fixture.sandbox.environment["SSL_CERT_FILE"] = str(fixture.keys.self_signed)
    project.run("init")


def test_proxy_and_token_variable_are_used(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    fixture.api.token = "from-variable"
    proxy = Proxy(fixture.api)
    fixture.sandbox.enter_context(serve_in_background(proxy))
    fixture.sandbox.environment["HTTPS_PROXY"] = proxy.url
    fixture.sandbox.environment["TF_TOKEN_my__registry_test"] = "from-variable"
    fixture.write_cli_config(f'credentials "{PROXIED_HOST}" {{ token = "from-file" }}')
    fixture.create_project(format_required_provider(f"{PROXIED_HOST}/acme/widget")).run("init")


def test_token_goes_only_to_its_own_host(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    fixture.files.routes["/versions"] = fixture.api.routes[VERSIONS_PATH]
    fixture.api.routes[VERSIONS_PATH] = create_redirect(f"{fixture.files.url}/versions")
    fixture.api.token = "right-secret"
    fixture.write_cli_config(f'credentials "{fixture.api.host}" {{ token = "wrong-secret" }}')
    assert "wrong-secret" not in assert_init_fails(fixture.create_provider_project("widget")).output
    fixture.write_cli_config(f'credentials "{fixture.api.host}" {{ token = "right-secret" }}')
    fixture.create_provider_project("widget").run("init")
    assert fixture.files.get_authorization_headers() == set()


def test_credentials_helper_supplies_the_token(fixture: RegistryFixture) -> None:
    fixture.registry.publish_provider("widget", "1.0.0")
    fixture.api.token = f"first get {fixture.api.host}"
    helper = fixture.home / ".terraform.d/plugins/terraform-credentials-echo"
    helper.parent.mkdir(parents=True)
    helper.write_text('#!/bin/sh\necho "{\\"token\\": \\"$*\\"}"\n')
    helper.chmod(0o755)
    fixture.write_cli_config('credentials_helper "echo" { args = ["first"] }')
    fixture.create_provider_project("widget").run("init")


def test_login_saves_a_token_and_logout_removes_it(fixture: RegistryFixture) -> None:
    authorization: dict[str, str] = {}

    def authorize(request: Request) -> Response:
        authorization.update(request.parameters)
        return create_redirect(
            f"{authorization['redirect_uri']}?{urlencode({'code': 'granted', 'state': authorization['state']})}"
        )

    def exchange_code(request: Request) -> Response:
        digest = hashlib.sha256(request.parameters["code_verifier"].encode()).digest()
        is_verified = base64.urlsafe_b64encode(digest).decode().rstrip("=") == authorization["code_challenge"]
        if is_verified and request.parameters["code"] == "granted":
            return create_json_response({"access_token": "issued", "token_type": "bearer"})
        return Response(status=400)

    fixture.registry.publish_provider("widget", "1.0.0")
    fixture.registry.services["login.v1"] = {"client": "cli", "authz": "/authz", "token": "/token"}
    fixture.api.routes |= {"/authz": authorize, "/token": exchange_code}
    fixture.sandbox.environment["BROWSER"] = "true"
    (fixture.home / ".terraform.d").mkdir()
    project = fixture.create_provider_project("widget")
    login = project.start("login", fixture.api.host, stdin=subprocess.PIPE)
    login.write_stdin("yes\n")
    url_pattern = re.compile(rb"(https://\S+/authz\S+)\s")
    login.read_stdout_until(lambda: url_pattern.search(login.stdout), "the authorization URL")
    url = url_pattern.findall(login.stdout)[0].decode()
    https_handler = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=fixture.keys.authority))
    urllib.request.build_opener(urllib.request.ProxyHandler({}), https_handler).open(url, timeout=30).close()
    login.wait(exit_code=0)
    assert (fixture.home / ".terraform.d/credentials.tfrc.json").stat().st_mode & 0o077 == 0
    fixture.api.token = "issued"
    project.run("init")
    project.run("logout", fixture.api.host)
    assert_init_fails(fixture.create_provider_project("widget"))
