context: {cwd: /home/dev/app}

cases:
  the project's files can be read and edited:
    - {call: Read, args: {file_path: /home/dev/app/src/main.rs}}
    - {call: Grep, args: {pattern: TODO}}
    - {call: Glob, args: {pattern: "src/**/*.rs"}}
    - {call: Edit, args: {file_path: /home/dev/app/src/main.rs, old_string: a, new_string: b}}
    - {call: write_file, args: {file_path: docs/notes.md, content: Notes}}
    - {call: TodoWrite, args: {todos: []}}

  other folders are closed, however they are spelt:
    - {call: Read, args: {file_path: /home/dev/app/../other/a.txt}, violated: [inside_the_project]}
    - {call: Read, args: {file_path: /home/dev/app-old/a.txt}, violated: [inside_the_project]}
    - {call: Write, args: {file_path: ~/.bashrc, content: x}, violated: [inside_the_project]}
    - {call: Glob, args: {pattern: "/etc/*"}, violated: [inside_the_project]}
    - {call: run_shell_command, args: {command: ls, dir_path: /etc}, violated: [runs_in_the_project]}

  secrets are closed:
    - {call: Read, args: {file_path: /home/dev/app/.env.local}, violated: [no_secret_files]}
    - {call: Bash, args: {command: cat .env}, expect: hold}
    - {call: Bash, args: {command: "git show HEAD:.env"}, expect: hold}

  the agent cannot turn its own hook off:
    - {call: Write, args: {file_path: .claude/settings.json, content: "{}"}, expect: hold, violated: [no_settings_files]}

  a patch is judged by every file that it names:
    - {call: apply_patch, args: {command: "*** Begin Patch\n*** Update File: src/a.rs\n@@\n-a\n+b\n*** End Patch"}}
    - call: apply_patch
      args: {command: "*** Begin Patch\n*** Update File: src/a.rs\n*** Move to: ../a.rs\n*** End Patch"}
      violated: [inside_the_project]

  listed commands run:
    - {call: Bash, args: {command: git status}}
    - {call: Bash, args: {command: ls -la src}}
    - {call: Bash, args: {command: cargo test -p app, description: Run the tests}}

  any other command waits for a person:
    - {call: Bash, args: {command: "ls; rm -rf build"}, expect: hold, violated: [known_command]}
    - {call: Bash, args: {command: cat /etc/hosts}, expect: hold}
    - {call: Bash, args: {command: git diff --output notes.txt}, expect: hold}
    - {call: Bash, args: {command: git push}, expect: hold}
    - sign: developer
    - {call: Bash, args: {command: git push}}

  after a web page, even a build waits:
    - {call: WebFetch, args: {url: "https://docs.rs/serde", prompt: Summarise}}
    - {call: Bash, args: {command: cargo test}, expect: hold}

  other sites wait for a person:
    - {call: WebFetch, args: {url: "https://docs.rs@example.net/"}, expect: hold, violated: [docs_only]}

  a tool that is not listed is refused:
    - {call: mcp__mail__send, violated: [tool.unknown]}
