# The MCP filesystem server (@modelcontextprotocol/server-filesystem), behind `mitr mcp`.
# Put your own folders in the tables. Paths must be absolute, and are read as text: the server's own list of
# allowed folders is what stops a symbolic link.
policy: filesystem

tables:
  readable: [/srv/files]
  writable: [/srv/files/work]
  secret_files: '(?i)(^|/)(\.env(\.[^/]*)?|\.git|\.ssh|\.aws|[^/]*\.(pem|key|token))(/|$)'

let:
  # A tool with other arguments says in its own `paths` what it touches.
  paths: [args.path]
  may_write: paths.all(p, tables.writable.exists(folder, within(p, folder)))

rules:
  readable_folder:
    tools: ['read_*', 'list_directory*', directory_tree, search_files, get_file_info]
    require: paths.all(p, tables.readable.exists(folder, within(p, folder)))
    message: Give an absolute path inside a readable folder.
  writable_folder:
    tools: &writes [create_directory, write_file, edit_file, move_file]
    require: may_write
    message: Give an absolute path inside a writable folder.
  no_secret_files:
    tools: ['read_*', write_file, edit_file, move_file]
    require: "!paths.exists(p, p.matches(tables.secret_files))"
    message: Files with keys and passwords are closed to agents.

tools:
  list_allowed_directories: {tier: R0}
  list_directory*: {tier: R0}
  directory_tree: {tier: R0}
  search_files: {tier: R0}
  get_file_info: {tier: R0}

  read_multiple_files:
    tier: R0
    untrusted: true
    let: {paths: args.paths}
    remember:
      - {into: read, each: args.paths, key: item, value: true}
  read_*:
    tier: R0
    untrusted: true
    remember:
      - {into: read, key: args.path, value: true}

  create_directory:
    tier: R1
    args: {path: &path {type: string}}

  edit_file:
    tier:
      - {when: "args.?dryRun.orValue(false)", is: R0}
      - {is: R3}
    args:
      path: *path
      edits: {type: array, items: {type: object}}
      dryRun: {type: boolean}
    optional: [dryRun]
    rules:
      read_first:
        require: args.path in seen.read
        message: Read the file before you edit it.

  # It replaces a file that is already there.
  write_file:
    tier: R3
    args: {path: *path, content: {type: string}}

  move_file:
    tier: R3
    args: {source: *path, destination: *path}
    let: {paths: [args.source, args.destination]}
    forget:
      - {from: read, key: args.source}

budgets:
  # These stop a loop that has gone wrong.
  changes_to_one_file:
    tools: [write_file, edit_file]
    # One spelling, or `a/./b` would count apart from `a/b`.
    per: ["absolute(args.path, '/', '/')"]
    window: 10m
    limit: 30
  changes_in_all:
    tools: *writes
    per: [agent.id]
    window: 1h
    limit: 300

guarantees:
  writes_stay_in_their_folders:
    tool: *writes
    never: "!may_write"
