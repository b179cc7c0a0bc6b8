//! Each launcher's grammar, beyond the conformance cases.

use mcpolicy_policy::resolve::{self, Shell, split_line};

use crate::support::DIGEST;

fn summary(line: &str) -> String {
    let argv = split_line(line, Shell::Posix).concat();
    let launch = resolve::command(argv.iter().map(String::as_str), []);
    let describe = |s: resolve::Summary| {
        let pinned = s
            .pinned
            .map(|pinned| if pinned { "pinned" } else { "floating" }.to_owned());
        [Some(s.kind.to_owned()), s.id, s.version, pinned]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    };
    describe(launch.summary())
        + &launch
            .via_summary()
            .map(|via| format!(" via {}", describe(via)))
            .unwrap_or_default()
}

#[test]
fn follows_each_grammar() {
    let commit = "ca978112ca1bbdcafac231b39a23dc4da786eff8";
    let table = format!(
        r#"
        npx -y a@v1.2.3 --registry x => npm a v1.2.3 pinned
        npx --unknown a@=1.2.3 => npm a =1.2.3 pinned
        npx -y -- a@1.2.3-beta.1 -p b => npm a 1.2.3-beta.1 pinned
        npx --tag next a => npm a floating
        npx a@npm:b@1.0.0 => npm b 1.0.0 pinned
        npx --@s:registry=https://x.example @s/a@1.0.0 => opaque
        npx --regi=https://x.example a@1.0.0 => opaque
        npx --node-options=--require=./x.js a@1.0.0 => opaque
        npx --userconfig .npmrc a@1.0.0 => opaque
        npx -c 'a --stdio' => opaque
        npx github:o/r => opaque
        npx git@git.example.com:o/r.git => opaque
        npx x.tgz => local
        npx a@file:../a => local
        npx -y tsx src/server.ts => local
        npx '${{PKG}}' => opaque
        ./scripts/npx a@1.0.0 => local
        'C:\Program Files\nodejs\npx.cmd' a@1.0.0 => npm a 1.0.0 pinned
        npm exec a@1.0.0 --registry https://x.example => opaque
        npm exec a@1.0.0 -- --registry https://x.example => npm a 1.0.0 pinned
        npm --yes x a => npm a floating
        pnpm --dir app dlx --allow-build esbuild a@1.0.0 => npm a 1.0.0 pinned
        pnpm dlx -c 'a | b' => opaque
        yarn dlx -p a@1.0.0 bin => npm a 1.0.0 pinned
        bun x -p a@1.0.0 bin => npm a 1.0.0 pinned
        bun run server.ts => local
        deno run -A npm:@s/a@1.0.0/stdio => npm @s/a 1.0.0 pinned
        deno run --import-map map.json npm:a@1.0.0 => opaque
        deno run -A main.ts => local
        deno run https://x.example/main.ts => opaque
        uvx 'A_b[x,y]==1.0' => pypi a-b 1.0 pinned
        uvx a===1.0 => pypi a 1.0 pinned
        uvx a@1 => pypi a 1 pinned
        uvx a==1.* => pypi a 1.* floating
        uvx 'a>=1,<2' => pypi a >=1,<2 floating
        uvx -c constraints.txt -p3.12 a==1 => pypi a 1 pinned
        uvx -w b==2,c==3 a==1 => pypi a 1 pinned
        uvx --with b==2,c a==1 => pypi a 1 floating
        uvx --with-editable . a==1 => opaque
        uvx --config-file uv.toml a==1 => opaque
        uvx -ihttps://x.example a==1 => opaque
        uv --quiet tool run a==1 => pypi a 1 pinned
        uv run --package a a => local
        uv run --with fastmcp==2 fastmcp run server.py => local
        python3.12 -m pipx run a==1 => pypi a 1 pinned
        python server.py -m pipx => local
        pipx run --pip-args=--index-url=https://x.example a==1 => opaque
        pipx run --path ./a => local
        docker -H tcp://h run -itv /a:/b -p80:80 localhost:5000/a@{DIGEST} => oci localhost:5000/a {DIGEST} pinned
        docker run --rm -i a@sha256:abc => oci library/a sha256:abc floating
        docker run -i 'team/a:${{TAG}}' => oci team/a ${{TAG}} floating
        docker run -i '${{REGISTRY}}/a:1' => opaque
        docker compose run a => local
        dotnet tool exec A.B@1.2.3 -- --version 9 => nuget a.b 1.2.3 pinned
        dnx --yes A@2.* => nuget a 2.* floating
        go run -tags x example.com/A/b@{commit} => go example.com/A/b {commit} pinned
        go run -exec ./x example.com/a@v1.2.3 => opaque
        npx mcp-remote@0.1.0 --header 'X: y' https://H.example:443/mcp/ => remote https://h.example/mcp via npm mcp-remote 0.1.0 pinned
        npx mcp-remote '${{URL}}' => remote via npm mcp-remote floating
        npx mcp-remote@0.1.0 https://h.example --header-command ./x => opaque via npm mcp-remote 0.1.0 pinned
        npx supergateway --stdio 'uvx a==1' --port 80 => pypi a 1 pinned via npm supergateway floating
        npx mcp-proxy@1.0.0 --port 80 -- npx a@1.0.0 => npm a 1.0.0 pinned via npm mcp-proxy 1.0.0 pinned
        uvx mcp-proxy -e K V uvx a => pypi a floating via pypi mcp-proxy floating
        cmd /d /s /c 'npx -y a@1.0.0' => npm a 1.0.0 pinned
        CMD.EXE /C 'set X=1&& npx a' => opaque
        pwsh -NoProfile -ExecutionPolicy Bypass -Command 'npx -y a@1.0.0' => npm a 1.0.0 pinned
        powershell -c 'cd x; npx a' => opaque
        pwsh -EncodedCommand bgBwAHgA => opaque
        bash -lc 'exec npx a@1.0.0 2>/dev/null' => npm a 1.0.0 pinned
        sh -c 'NODE_OPTIONS=--import=./x.js npx a@1.0.0' => opaque
        sh -c 'NODE_OPTIONS=--max-old-space-size=64 npx a@1.0.0' => npm a 1.0.0 pinned
        sh -c 'npx a@$(cat version)' => opaque
        bash start.sh => local
        wsl -u me -e bash -c 'npx a' => npm a floating
        wsl bash -c 'npx a && b' => opaque
        /usr/bin/env -i -S 'A=1 npx a@1.0.0' => npm a 1.0.0 pinned
        env NPM_CONFIG_REGISTRY=https://x.example npx a@1.0.0 => opaque
        env PIP_INDEX_URL=https://x.example uvx a==1 => pypi a 1 pinned
        env PYTHONPATH=. python -m a => local
        op run --env-file .env -- npx a => npm a floating
        mise -C app exec node@22 -c 'npx a' => npm a floating
        "#
    );
    let rows = table
        .lines()
        .filter_map(|row| row.trim().split_once(" => "));
    let wrong: Vec<_> = rows
        .filter(|(line, expected)| summary(line) != *expected)
        .map(|(line, _)| (line, summary(line)))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_package_is_seen_behind_any_number_of_wrappers() {
    let argv: Vec<_> = std::iter::repeat_n("env", 200)
        .chain(["npx", "hidden@1.0.0"])
        .collect();
    assert!(
        resolve::command(argv, [])
            .packages
            .iter()
            .any(|package| package.id == "hidden")
    );
}
