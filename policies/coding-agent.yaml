# A coding agent behind `mitr hook`: Claude Code, Codex or Gemini CLI. The hook sends the working folder.
#
# The agent reads and edits inside that folder, and runs a short list of commands. Any other command waits
# for a signature. Paths are read as text, so a symbolic link leads where it leads, a search may show a line
# of a secret file, and a test runs whatever the project's code does: use a sandbox as well.
policy: coding-agent

context:
  cwd: {type: string}

tables:
  secret_files: '(?i)(^|/)(\.env(\.[^/]*)?|\.ssh|\.aws|\.netrc|\.npmrc|\.pypirc|id_(rsa|ecdsa|ed25519)|[^/]*\.(pem|key|token))(/|$)'
  # Whoever edits these can turn the hook off, or run code without a call.
  settings_files: '(?i)(^|/)(\.git|\.claude|\.codex|\.gemini|\.mcp\.json|\.github)(/|$)'
  looking_commands: [ls, pwd, cat, head, tail, wc, git status, git diff, git log, git show]
  building_commands: [cargo build, cargo check, cargo clippy, cargo fmt, cargo test, go build, go test, npm test, make test, pytest, ruff]
  docs_hosts: [docs.rs, docs.python.org, developer.mozilla.org, pkg.go.dev]

let:
  # Each tool says in its own `paths` which files it touches.
  inside: "paths.all(p, !p.startsWith('~') && within(p.startsWith('/') ? p : context.cwd + '/' + p, context.cwd))"
  words: argv(args.command)
  # The program, and the program with its first word.
  heads: "[words[0], words[0] + ' ' + words[?1].orValue('')]"
  # Bare options and relative paths only, and no option that writes a file or reads names from one.
  tame: >-
    words.all(w, w.matches(r'^(--?[A-Za-z0-9_-]*|[A-Za-z0-9_.][A-Za-z0-9_./:@-]*)$') && !w.contains('..') && !w.matches('^--(ou|files0|ex)')
      && !w.split(':').exists(part, part.matches(tables.secret_files)))

rules:
  inside_the_project:
    tools: &files [Read, Glob, Grep, read_file, list_directory, glob, grep_search, search_file_content, Write, Edit, MultiEdit, NotebookEdit, write_file, replace, apply_patch]
    require: inside
    message: Stay inside the working folder.
  no_secret_files:
    tools: *files
    require: "!paths.exists(p, p.matches(tables.secret_files))"
    message: Files with keys and passwords are closed to agents.
  no_settings_files:
    tools: &edits [Write, Edit, MultiEdit, NotebookEdit, write_file, replace, apply_patch]
    require: "!paths.exists(p, p.matches(tables.settings_files)) || signed() >= 1"
    message: A person must sign a change to hooks, CI or the agent's own settings.

tools:
  Read: &read
    tier: R0
    let: {paths: [args.file_path]}
  read_file: *read

  Grep: &search
    tier: R0
    let: {paths: "[args.?path.orValue('.'), args.?dir_path.orValue('.')]"}
  grep_search: *search
  search_file_content: *search
  list_directory: *search
  Glob: &glob
    tier: R0
    let: {paths: "[args.?path.orValue('.'), args.?dir_path.orValue('.'), args.pattern]"}
  glob: *glob

  Write: &edit
    tier: R1
    let: {paths: [args.file_path]}
    queue: &ask {auto: true, expires: 1h}
  Edit: *edit
  MultiEdit: *edit
  write_file: *edit
  replace: *edit
  NotebookEdit:
    <<: *edit
    let: {paths: [args.notebook_path]}
  # Codex names its files inside the patch, on lines such as `*** Update File: src/main.rs`.
  apply_patch:
    <<: *edit
    let:
      headers: args.command.split('\n').map(line, line.trim()).filter(line, line.startsWith('***') && line.contains(':'))
      paths: "headers.map(line, size(line.split(':')) == 2 ? line.split(':')[1].trim() : '/')"

  Bash: &shell
    # `argv` is unknown for pipes, redirections and substitutions, which makes such a command R5.
    tier:
      - {when: "tame && heads.exists(h, h in tables.looking_commands)", is: R0}
      - {when: "tame && heads.exists(h, h in tables.building_commands) && !session.tainted", is: R2}
      - {is: R5}
    args:
      command: {type: string}
    other_args: true
    rules:
      runs_in_the_project:
        require: "!has(args.dir_path) || within(context.cwd + '/' + args.dir_path, context.cwd) && !args.dir_path.matches('^[/~]') || within(args.dir_path, context.cwd)"
        message: Run commands inside the working folder.
      known_command:
        require: tier != 'R5' || signed() >= 1
        message: A person must sign this command. One simple command from the policy's lists needs no signature.
    queue: *ask
  run_shell_command: *shell

  WebFetch:
    tier: R2
    args:
      url: {type: string}
    other_args: true
    untrusted: true
    rules:
      docs_only:
        require: host(args.url) in tables.docs_hosts || signed() >= 1
        message: An address can carry data out, so a person must sign for other sites.
    queue: *ask
  WebSearch: &web {tier: R0, untrusted: true}
  google_web_search: *web

  # These change only the agent's own notes and plans. A subagent's calls pass the hook one by one.
  TodoWrite: &own {tier: R1}
  Task: *own
  Agent: *own
  AskUserQuestion: *own
  EnterPlanMode: *own
  ExitPlanMode: *own
  update_plan: *own
  write_todos: *own

guarantees:
  edits_stay_in_the_project:
    tool: *edits
    never: "!inside"
  no_unknown_command_unsigned:
    tool: [Bash, run_shell_command]
    never: tier == 'R5' && signed() == 0
