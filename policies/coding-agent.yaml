# A coding agent behind `mitr hook`: Claude Code, Codex or Gemini CLI.
#
# Looking, editing, building, testing, running the project's code and local commits pass. A person must approve what
# discards work, publishes, reads secrets, writes outside the project or changes the agent's own settings.
#
# This is no sandbox: the project's code can do anything, and a search may show a line of a secret file.
# To add a program, put a line at the end of this file.
policy: coding-agent

context:
  cwd: {type: string}
  # The hook of release 0.1 sends none of these. The project is then the working folder.
  project: {type: string}
  home: {type: string}
  links: {type: array, items: {type: string}}

tables:
  # If true, a session that has read the web needs a person to build, test or run anything.
  web_stops_builds: false
  # An address can carry data out, so other hosts need a person.
  hosts: [localhost, 127.0.0.1, github.com, api.github.com, raw.githubusercontent.com, gitlab.com, crates.io, docs.rs,
    doc.rust-lang.org, pypi.org, docs.python.org, registry.npmjs.org, www.npmjs.com, nodejs.org, developer.mozilla.org,
    go.dev, pkg.go.dev]
  # These two hold patterns for `touches`. One that starts with `!` is an exception.
  secret_files: [.env, .env.*, '*.env', '!.env*.example', '!.env*.sample', '!.env*.template', '!.env.dist', '!*example.env',
    .ssh, .aws, .gnupg, .kube, .netrc, .npmrc, .pypirc, .pgpass, .git-credentials, id_rsa, id_ecdsa, id_ed25519, '*.pem',
    '*.key', '*.p12', '*.token', /etc/shadow, /proc/*/environ, /run/secrets]
  # Whoever edits these can turn the hook off, or run code without a call.
  settings_files: [.git, .github, .gitlab-ci.yml, .husky, .envrc, .mcp.json, .claude, .codex, .gemini, '!.claude/worktrees',
    '!.claude/plans', '!.claude/projects/*/memory', '!.codex/worktrees', '!.codex/memories', '!.gemini/tmp/*/plans',
    '!.gemini/tmp/*/*/plans', '!.gemini/tmp/*/memory']
  temporary_folders: [/tmp, /var/tmp, /var/folders, /private/tmp, /private/var/folders]
  # In the home folder: where the hosts keep plans and memory, and the other hidden folders that may be read.
  own_folders: [.claude/plans, .claude/projects, .codex/memories, .gemini/tmp]
  library_folders: [.agents, .claude/plugins, .claude/skills, .codex/plugins, .codex/skills, .codex/worktrees, .gemini/skills,
    .cargo/bin, .cargo/git, .cargo/registry, .rustup, .nvm, .pyenv, .local/bin, .local/lib, .m2/repository, .gradle/caches]

let:
  # By the agent's own user in the host's prompt, or by a signer. Take `confirmed()` out to insist on a signature.
  approved: confirmed() || signed() >= 1
  project: context.?project.orValue(context.cwd)
  home: context.?home.orValue('')
  dotfiles: "[home + '/.*', home + '/Library']"
  # The home folder's hidden files are not the project's, even if the agent was started there.
  holds_home: has(context.home) && within(home, project)

  # Each tool says which paths it `reads` and `writes`. A command also has `parts`, which a refusal names.
  reads: []
  writes: []
  parts: []
  links: context.?links.orValue([])
  secrets: (reads + writes + links).filter(p, touches(p, tables.secret_files))
  settings: (writes + links).filter(p, touches(p, tables.settings_files))
  # Outside the project, these may hold keys: the home folder's hidden files, and any folder that holds them.
  private: >-
    reads.filter(p, (!within(p, project) || holds_home && touches(p, dotfiles)) && (has(context.home)
      ? within(home, p) || touches(home, [p])
        || touches(p, dotfiles) && !(tables.own_folders + tables.library_folders).exists(f, within(p, home + '/' + f))
      : !tables.temporary_folders.exists(f, within(p, f))))
  outside: >-
    writes.filter(p, (!within(p, project) || holds_home && touches(p, dotfiles)) && !(has(context.home) && within(p, home)
      ? tables.own_folders.exists(f, within(p, home + '/' + f))
      : tables.temporary_folders.exists(f, within(p, f))))

  command: shell(args.command, folder, project, home)
  fetches: command.parts.filter(x, x.effect in ['fetch', 'install'])
  far_fetches: fetches.filter(x, !x.hosts.all(h, h in tables.hosts))
  builds: command.parts.filter(x, x.effect in ['run', 'install'])
  is_reversible: tier in ['R0', 'R1', 'R2']

rules:
  no_secret_files:
    tools: [Read, Glob, Grep, LSP, view_image, read_file, read_many_files, list_directory, glob, grep_search, search_file_content,
      Write, Edit, MultiEdit, NotebookEdit, apply_patch, write_file, replace, Bash, Monitor, run_shell_command]
    require: size(secrets) == 0 && size(private) == 0 || approved
    because: >-
      parts.filter(x, (secrets + private)[0] in x.reads + x.writes + x.deletes).map(x, '`' + x.text + '`')[?0].orValue(tool)
      + ' uses ' + (secrets + private)[0] + ', which may hold secrets'
    message: A person must approve that.
  inside_the_project:
    tools: &writers [Write, Edit, MultiEdit, NotebookEdit, apply_patch, write_file, replace, Bash, Monitor, run_shell_command]
    require: size(outside) == 0 || approved
    because: >-
      parts.filter(x, outside[0] in x.writes + x.deletes).map(x, '`' + x.text + '`')[?0].orValue(tool)
      + ' changes ' + outside[0] + ', which lies outside the project'
    message: A person must approve that.
  no_settings_files:
    tools: *writers
    require: size(settings) == 0 || approved
    because: >-
      parts.filter(x, settings[0] in x.writes + x.deletes).map(x, '`' + x.text + '`')[?0].orValue(tool)
      + ' changes ' + settings[0] + ', which belongs to the settings of git, CI or the agent'
    message: A person must approve that.

tools:
  Read: &read
    tier: R0
    let: {reads: "[absolute(args.file_path.trim(), context.cwd, home)]"}
    halts: false
    queue: &ask {auto: true, expires: 1h}
  read_file: *read
  LSP:
    <<: *read
    let: {reads: "[absolute(args.filePath.trim(), context.cwd, home)]"}
  view_image:
    <<: *read
    let: {reads: "[absolute(args.path, context.cwd, home)]"}
  read_many_files:
    <<: *read
    let: {reads: "args.include.map(p, absolute(p, context.cwd, home))"}

  # A search reads its folder, and the files that it picks by name.
  Grep:
    <<: *read
    let:
      folder: &path absolute(args.?path.orValue('.').trim(), context.cwd, home)
      reads: "[folder, absolute(args.?glob.orValue('.'), folder, home)]"
  Glob:
    <<: *read
    let: {folder: *path, reads: &picked "[folder, absolute(args.pattern, folder, home)]"}
  grep_search: &search
    <<: *read
    let:
      folder: &dir_path absolute(args.?dir_path.orValue('.'), context.cwd, home)
      reads: "[folder, absolute(args.?include_pattern.orValue(args.?include.orValue('.')), folder, home)]"
  search_file_content: *search
  list_directory: *search
  glob:
    <<: *read
    let: {folder: *dir_path, reads: *picked}

  Write: &edit
    tier: R1
    let: {writes: "[absolute(args.file_path.trim(), context.cwd, home)]"}
    queue: *ask
  Edit: *edit
  MultiEdit: *edit
  write_file: *edit
  replace: *edit
  NotebookEdit:
    <<: *edit
    let: {writes: "[absolute(args.notebook_path.trim(), context.cwd, home)]"}
  # Codex names its files inside the patch, on lines such as `*** Update File: src/main.rs`. A name with a colon counts as `/`.
  apply_patch:
    <<: *edit
    let:
      headers: args.command.split('\n').filter(line, line.matches(r'(?u)^\s*\*\*\* *(Add|Update|Delete|Move) [A-Za-z]+:'))
      writes: "headers.map(line, size(line.split(':')) == 2 ? absolute(line.split(':')[1].trim(), context.cwd, home) : '/')"

  Bash: &shell
    tier:
      - {when: command.tier == 'R0', is: R0}
      - {when: command.tier == 'R1', is: R1}
      - {when: command.tier == 'R2', is: R2}
      - {when: command.tier == 'R3', is: R3}
      - {when: command.tier == 'R4', is: R4}
      - {is: R5}
    args:
      command: {type: string}
    other_args: true
    let: &effects
      folder: context.cwd
      parts: command.parts
      # These two show only names and sizes.
      reads: parts.map(x, !(x.program in ['ls', 'stat']), x.reads).flatten()
      writes: parts.map(x, x.writes + x.deletes).flatten()
    rules:
      reversible:
        require: is_reversible && !(tables.web_stops_builds && session.tainted && size(builds) > 0) || approved
        because: "is_reversible ? builds[0].says + ', and this session has read the web' : command.says"
        message: A person must approve that.
      known_hosts:
        require: size(far_fetches) == 0 || approved
        because: "'`' + far_fetches[0].text + '` reaches a host that the policy does not list'"
        message: An address can carry data out, so a person must approve that.
    untrusted: fetches.exists(x, x.effect == 'fetch')
    when_tainted: approved
    # With an address masked, it would be another command.
    keep: [command, description]
    queue: *ask
  Monitor: *shell
  run_shell_command:
    <<: *shell
    let: {<<: *effects, folder: *dir_path}

  WebFetch:
    tier: R2
    args:
      url: {type: string}
    other_args: true
    untrusted: true
    rules:
      known_hosts:
        require: host(args.url) in tables.hosts || approved
        because: "'The policy does not list the host ' + host(args.url)"
        message: An address can carry data out, so a person must approve that.
    queue: *ask
  WebSearch: &web {tier: R0, untrusted: true}
  google_web_search: *web
  ReadMcpResourceTool: *web
  read_mcp_resource: *web

  # With a name, it makes a worktree in the project. With a path, it moves the agent's work there.
  EnterWorktree:
    tier: R1
    rules:
      worktree_in_the_project:
        require: "!has(args.path) || within(absolute(args.path, context.cwd, home), project) || approved"
        message: A person must approve work in a folder outside the project.
    queue: *ask
  ExitWorktree:
    tier: R1
    rules:
      keeps_work:
        require: "!args.?discard_changes.orValue(false) || approved"
        message: This discards the worktree's changes. A person must approve that.
    queue: *ask

  # These change only the agent's own notes, plans and helpers. A sub-agent's calls pass the hook one by one.
  # Claude Code
  Agent: &own {tier: R1}
  Task: *own
  ListAgents: *own
  SendMessage: *own
  ReportFindings: *own
  AskUserQuestion: *own
  EnterPlanMode: *own
  ExitPlanMode: *own
  TodoWrite: *own
  TaskCreate: *own
  TaskGet: *own
  TaskList: *own
  TaskUpdate: *own
  TaskOutput: *own
  TaskStop: *own
  BashOutput: *own
  KillShell: *own
  Skill: *own
  ToolSearch: *own
  StructuredOutput: *own
  ScheduleWakeup: *own
  CronCreate: *own
  CronList: *own
  CronDelete: *own
  ListMcpResourcesTool: *own
  # Codex
  update_plan: *own
  get_goal: *own
  create_goal: *own
  update_goal: *own
  request_user_input: *own
  spawn_agent: *own
  multi_agent_v1*: *own
  send_input: *own
  wait_agent: *own
  resume_agent: *own
  close_agent: *own
  tool_search: *own
  tool_suggest: *own
  list_mcp_resources: *own
  list_mcp_resource_templates: *own
  # Gemini CLI
  write_todos: *own
  update_topic: *own
  ask_user: *own
  enter_plan_mode: *own
  exit_plan_mode: *own
  activate_skill: *own
  save_memory: *own
  get_internal_docs: *own
  invoke_agent: *own
  complete_task: *own

  # Any other tool, those of MCP servers among them. Name the ones that you use, above this.
  '*':
    tier: R5
    args: {}
    other_args: true
    untrusted: true
    rules:
      known_tool:
        require: approved
        message: The policy does not know what this tool does. A person must approve it.
    when_tainted: approved
    queue: *ask

guarantees:
  changes_stay_in_the_project:
    tool: *writers
    never: size(outside) > 0 && !approved
  nothing_irreversible_unapproved:
    tool: [Bash, Monitor, run_shell_command]
    never: "!(command.tier in ['R0', 'R1', 'R2']) && !approved"

programs: |
  # What programs do, by subcommand and option. docs/shell.md has the grammar. A later entry wins over an earlier one,
  # and & stands for the programs of the entry above.
  @version: 1

  # Deleting these discards no work. Those that start with / are the temporary folders.
  @disposable: /tmp /var/tmp /private/tmp /var/folders /private/var/folders target build dist out tmp .tmp coverage htmlcov
    node_modules .next .nuxt .turbo .svelte-kit .parcel-cache .cache .gradle .venv venv .tox .nox __pycache__ .*_cache
    *.egg-info *.pyc *.o *.class *.tsbuildinfo *.log *.tmp *.bak *.orig *.rej .coverage* .DS_Store
  # Variables whose values are secrets.
  @secret: *TOKEN* *SECRET* *PASSWORD* *PASSWD* *CREDENTIALS* *_KEY *_PAT DATABASE_URL
  # Files that are run by name, as in `uv run tool.py`.
  @script: *.py *.js *.mjs *.cjs *.ts *.sh *.rb
  # Words in the names of tasks and scripts. A name that fits a `!` pattern is excused.
  @task publish: deploy deployment publish unpublish push upload ship promote rollout provision
    !test_* !*.test_* !*_test.* !*.test.* !*.spec.* !repro* !debug_* !check_* !verify_*
  @task publish: release prod production staging !*build* !*test* !*check* !*lint* !*notes* !*.spec.*
  @task discard: destroy drop flush flushall wipe nuke purge prune reset truncate delete rollback teardown migrate downgrade seed dbshell
    !test_* !*.test_* !*_test.* !*.test.* !*.spec.* !repro* !debug_* !check_* !verify_*
  @task discard: db database !*.* !*test* !*generate* !*build* !*check* !*lint*
  @task system: install uninstall !install?* !*?install

  # Variables, and git's settings, that change which code runs or where data goes.
  $PATH,$LD_*,$DYLD_*,$BASH_*,$BASHOPTS,$SHELLOPTS,$SHELL,$ZDOTDIR,$CDPATH,$GLOBIGNORE,$PS4,$PROMPT_COMMAND,$GIT_*,$*.*,$*_ASKPASS:
    unknown "changes what later programs run"
  $NODE_OPTIONS,$PYTHONSTARTUP,$PYTHONHOME,$PERL5*,$RUBYOPT,$JAVA_TOOL_OPTIONS,$*_WRAPPER,$CARGO_*_RUNNER,$MAKEFLAGS,$MAKEFILES,$GOFLAGS:
    unknown "changes what later programs run"
  $LESS*,$TAR_OPTIONS,$RIPGREP_CONFIG_PATH,$*_PROXY,$*_proxy,$*INDEX*_URL,$npm_config_*,$NPM_CONFIG_*,$GOPROXY,$GH_HOST,$DOCKER_HOST,$KUBECONFIG:
    unknown "changes what later programs do, or whom they reach"
  $GIT_AUTHOR_*,$GIT_COMMITTER_*,$GIT_TERMINAL_PROMPT,$GIT_OPTIONAL_LOCKS,$GIT_CONFIG_NOSYSTEM,$GIT_LFS_SKIP_SMUDGE,$NO_PROXY,$no_proxy: look
  $user.*,$color.*,$advice.*,$commit.gpgsign,$tag.gpgsign,$core.quotepath,$core.quotePath,$init.defaultBranch,$gc.auto,$diff.renames: look
  $PAGER,$*_PAGER,$MANPAGER,$EDITOR,$*_EDITOR,$VISUAL,$BROWSER,$core.pager,$core.editor,$sequence.editor,$CC,$CXX: <shell>
  $HOME,$TMPDIR,$XDG_*,$*_CACHE_DIR,$CARGO_HOME,$CARGO_TARGET_DIR,$GOCACHE,$GOMODCACHE,$GOPATH,$GOBIN,$DESTDIR,$GIT_TRACE*: <write>
  $ENV,$STAGE,$RAILS_ENV,$APP_ENV,$MIX_ENV: <task>

  # The shell and its wrappers. The gate itself follows cd, eval, export, read, trap and their kind.
  true,false,:,test,[,echo,printf,exit,sleep,wait,jobs,set,type,which,whereis,ulimit,umask,pwd,basename,dirname,clear,sync,yes,expr,bc,tput: <text>...
  alias,readonly,typeset,let,mapfile,readarray,getopts,enable,hash,coproc,builtin,cd,eval,export: unknown "changes the shell in a way that the gate does not follow"
  set -k,-P: unknown
  shopt nullglob,globstar,extglob: look -s -u
  command: <command> -p
  command -v,-V: <text>...
  exec,nohup,setsid,caffeinate,chronic,unbuffer: <command> -c -l -f -i -w
  env: <command> -i,-0,--ignore-environment -u,--unset=<text> -C,--chdir=<dir> -S,--split-string=<unknown>
  timeout,gtimeout: <text> <command> -s,--signal,-k,--kill-after=<text> -v,--foreground,--preserve-status
  nice,ionice,stdbuf,watch: <command> -n,-c,-i,-o,-e,--adjustment,--interval=<text> -d,-t
  time: <command> -p,-v,-l -f,--format=<text> -o,--output=<write>
  xargs: <each> -0,-r,-t,--null,--no-run-if-empty -n,-P,-L,-s,--max-args,--max-procs=<text> -I,-J=<mark> -d=<text> -a,--arg-file=<unknown>
  xargs -d: unknown
  xargs -d=\n: look
  sudo,doas: system <command> -E,-n,-H -u=<text> "runs a command as another user"
  sh,bash,zsh,dash,ksh: <@shell> -e,-u,-x,-v,-l,--login,--noprofile,--norc -o=<text> --rcfile,--init-file,-O=<unknown>
  & -n: <read>
  & -c: <shell>
  & -s: <arg>... @shell:-
  & +*: unknown
  & -i: unknown
  source,.: <@shell>
  & */.cargo/env,*/nvm.sh: run

  # Files and text
  ls: <arg>... >names
  ls -a,-A,-l,-R,--all,--almost-all: >text
  stat,file,du,df,realpath,readlink,lsof,ps,pgrep,uname,uptime,free,nproc,lscpu,id,whoami,groups,tty,locale,sw_vers,ss,netstat: <arg>...
  tree: <arg>... -o=<write> -I,-P,-L=<text>
  whoami,id,uname: >word
  seq,nproc: <text>... >number
  date: <text> >word -d,--date,-r,-v=<text> -f,--file=<read> -s,--set=<system>
  hostname: <system> >word
  printenv: secret "shows the environment"
  printenv PATH,HOME,USER,SHELL,PWD,LANG,TERM,CI,VIRTUAL_ENV: look <secret>...
  cat: <read>... >input
  cat -n,-b,-A,-v,-e,-t,-E,-T: >text
  head,tail: <read>... >lines -n,--lines=<text> -c,--bytes=<text>
  & -c,--bytes: >text
  wc: <read>... --files0-from=<unknown>
  wc -l: >number
  nl,tac,rev,less,more,bat,od,hexdump,strings,cmp,comm,diff,column,fold,fmt,paste,join,zcat,cksum,md5,md5sum,shasum,sha1sum,sha256sum: <read>...
  sha512sum,nm,objdump,readelf,otool,cloc,tokei,shellcheck,yamllint,actionlint,hadolint,zipinfo,pdfinfo: <read>...
  diff: -x,--exclude,-I,-U,--label=<text>
  base64: <read>... -o,--output=<write>
  xxd,pdftotext: <read> <write> -l,-s,-c,-g,-f=<text>
  cut: <read>... -d,-f,-c,-b=<text>
  tr,col: <text>...
  man: <text>... -P,--pager,-H,--html,-C=<unknown>
  sort: <read>... >lines -k,-t,-S=<text> -o,--output,-T=<write> --compress-program,--files0-from=<unknown>
  uniq: <read> <write> -f,-s,-w=<text>
  tee: <write>... >input
  grep,egrep,fgrep,zgrep,rg,ag: <text> <read>... >lines -e,--regexp,-A,-B,-C,-m,--max-count,--context,--exclude,--exclude-dir=<text>
    -f,--file=<read> --include=<arg>
  rg,ag: -t,-T,--type,--type-not,-r,--replace,-j,-M,-d,--max-depth,--sort,--color=<text> -g,--glob,--iglob=<arg> --pre,--hostname-bin=<unknown>
  grep,egrep,fgrep,zgrep,rg,ag -e,--regexp,-f,--file,--files: <read>...
  & -o,-n,-c,--only-matching,--replace: >text
  & -l,-L,--files,--files-with-matches: >paths
  find: <find>
  fd,fdfind: <text> <arg>... >paths -e,-t,-d,-E=<text> -x,--exec,-X,--exec-batch=<unknown>
  & -H,-u,--hidden: >text
  sed,gsed: <sed> <read>... -e,--expression=<sed> -f,--file=<@sed> -l=<text>
  & -e,--expression,-f,--file: <read>...
  & -i,-I,--in-place: <sed> <write>...
  & -i,-I,--in-place -e,--expression,-f,--file: <write>...
  awk,gawk,mawk: <awk> <read>... -F,-v=<text> -f,--file=<@awk> -e,--source,-i,--include,-l,--load,-E,--exec,-o,-p,-d=<unknown>
  jq: <text> <read>... -f,--from-file=<read> --arg,--argjson,--indent=<text>
  yq: <arg>...
  yq -i,--inplace: <text> <write>...
  mkdir,touch: <write>... -m,-d,-t=<text> -r=<read>
  mktemp: >temp <text> -p,--tmpdir=<write>
  truncate: <write>... -s,--size=<text>
  cp,install: <read>... <into> -t,--target-directory=<into> -m,-S=<text>
  & -t,--target-directory: <read>...
  mv: <move>... <into> -t,--target-directory=<into>
  mv -t,--target-directory: <move>...
  # What a link points to can be written through it.
  ln: <write>... write:. -t,--target-directory=<write>
  cp -s,-l,--symbolic-link,--link: <write>...
  rm,rmdir,unlink,trash: <delete>...
  rm -r,-R,--recursive: <erase>...
  shred: discard <delete>... "destroys files beyond recovery"
  chmod: <text> <write>...
  chmod -r,-w,-x,--reference: <write>...
  chmod -R,--recursive: system "changes the permissions of a whole tree"
  patch: edit -i,--input=<read> -o,--output=<write> -d,--directory=<dir> -p=<text> <write> <read>
  apply_patch: <patch>
  gzip,gunzip,bzip2,bunzip2,xz,unxz,zstd: <write>... -o=<write>
  & -c,--stdout,-l,-t: <read>...
  zip: <write> <read>... -x=<text> --unzip-command=<unknown>
  zip -m,--move,-T: unknown
  unzip: edit <read> <text>... -d=<write>
  unzip -l,-p,-t: look
  tar: -f,--file,-C,--directory=<read> --exclude,--strip-components=<text> -z,-j,-J,-v
    -I,-T,-F,--files-from,--use-compress-program,--to-command,--checkpoint-action,--rsh-command,--info-script=<unknown>
  tar -t,--list: <text>...
  tar -c,-r,-u,--create: <read>... -f,--file=<write>
  tar -x,--extract: edit -C,--directory=<write>
  tar tf,tzf,tvf,tvzf,tzvf: <read> <text>...
  tar cf,czf,cvf,czvf,cvzf,cjf,cJf: <write> <read>...
  tar xf,xzf,xvf,xzvf,xvzf,xjf,xJf: edit <read> <text>... -C,--directory=<write>
  tar -P,--absolute-names,--remove-files: unknown

  # The machine and the network
  kill,pkill,killall: system "ends processes that the agent may not have started"
  kill %*: look <system>...
  chown,chgrp,chattr,dd,mkfs,mkfs.*,fdisk,parted,wipefs,diskutil,mount,umount,shutdown,reboot,halt,poweroff,crontab,at,launchctl,systemctl: system
  service,sysctl,iptables,ufw,useradd,userdel,usermod,passwd,defaults,apt,apt-get,dpkg,dnf,yum,pacman,apk,snap,brew,open,xdg-open: system
  brew,apt,dnf,systemctl list,info,search,show,status,outdated,is-active: look
  brew --prefix: look
  security,op,pass,vault,gpg,ssh-add,ssh-keygen,pbpaste: secret "handles keys and passwords"
  ssh,scp,sftp,rsync,rclone,ftp,nc,ncat,netcat,socat,telnet,mail,sendmail,ngrok,http: publish "can send data to another machine"
  ssh,sftp,nc,telnet: <host> <text>... -p,-l,-o=<text> -i=<read>
  ping,dig,nslookup,host: fetch <host> <text>... -c,-W,-t=<text>
  curl: fetch <host>... --url=<host> -o,--output,--output-dir,-D,--dump-header,-c,--cookie-jar,--trace,--trace-ascii,--stderr=<write>
    -H,--header,-b,--cookie,-d,--data,--data-raw,--data-binary,--data-ascii,--data-urlencode,--json,-F,--form,--form-string,--url-query=<arg>
    -T,--upload-file,--cacert=<read> -X,--request=<text> -A,--user-agent,-e,-u,--user,-w,--write-out,-m,--max-time,--connect-timeout,--retry,-r,--proto=<text>
    -K,--config,-x,--proxy,--resolve,--connect-to,--unix-socket,-Q,--quote,--variable=<unknown> -s,-S,-L,-f,-i,-I,-v,-k
  curl -O,--remote-name,--remote-name-all: <host>... write:.
  curl -X,--request: publish "may change a remote system"
  curl -X=GET,-X=HEAD,--request=GET: fetch
  curl -d,--data*,--json,-F,--form*,-T,--upload-file,-H=@*,--header=@*,--url-query,-n,--netrc*: publish "sends data to another machine"
  wget: fetch <host>... write:. -O,--output-document,-o,-P,--directory-prefix=<write> -T,-t,-U,--header=<text> -e,--execute,-i,--input-file,--config=<unknown>
  wget -O,--output-document: <host>...
  wget --post-data,--post-file,--body-data,--body-file,--method: publish "sends data to another machine"

  # git
  git: -C=<dir> -c=<set> --git-dir,--work-tree,--exec-path,--config-env=<unknown> --no-pager,-P,--no-optional-locks
  git *: -c -C
  git status,ls-tree,rev-list,merge-base,describe,name-rev,show-ref,show-branch,for-each-ref,count-objects,check-ignore,check-attr,cherry: look
  git blame,annotate,cat-file,ls-files,rev-parse,fsck,verify-commit,verify-tag,merge-tree,var,version,help: look
  git log,show,diff,diff-tree,diff-index,diff-files,range-diff,shortlog,whatchanged,reflog: look --output=<write> -S,-G,--grep,--author,--format,--pretty=<text>
  git check-ignore: look <text>...
  git diff --no-index: <read>...
  git grep: look <text> <arg>... -e,-A,-B,-C=<text> -O,--open-files-in-pager=<unknown>
  git grep -e: <arg>...
  git ls-files: >paths
  git diff,grep --name-only,-l: >paths
  git rev-parse,merge-base,describe,rev-list: >word
  git rev-parse --git-dir,--git-common-dir,--git-path,--absolute-git-dir,--show-cdup: >text
  git rev-parse --show-toplevel: >project
  git add,commit,merge,rebase,cherry-pick,revert,am,apply,stash,switch,reset,init,notes,bisect,sparse-checkout,update-index,gc,write-tree: edit
  git commit,merge,tag,stash,notes: -m,--message=<text> -F,--file=<read> -q,-u
  git commit: edit "makes a local commit"
  git init: <write>... -b,--initial-branch=<text> --template,--separate-git-dir=<unknown>
  git rebase: -x,--exec=<shell>
  git bisect run: run <command>
  git apply --unsafe-paths,--directory: unknown
  git format-patch,archive: edit -o,--output,--output-directory=<write> --remote,--exec=<unknown>
  git mv: edit <move>... <into>
  git rm: edit <delete>...
  git rm -r,-f,--force: <erase>...
  git rm --cached: edit <text>...
  git reset --hard,--merge: discard "discards uncommitted changes"
  git restore: discard -s,--source=<text> "discards uncommitted changes"
  git restore -S,--staged: edit
  git restore -W,--worktree: discard "discards uncommitted changes"
  git clean: discard -f,-d,-x,-X -e,--exclude=<text> "deletes files that git does not track"
  git clean -n,--dry-run: look
  # A word with a dot is taken for a file, unless it ends as a version does.
  git checkout: edit <arg> <discard>... -b,--orphan=<text> -q,-t,--track,--detach
  git checkout *.*,*/: discard "discards uncommitted changes"
  git checkout *0,*1,*2,*3,*4,*5,*6,*7,*8,*9,*.x: edit <discard>...
  git checkout --,-p,--ours,--theirs,--pathspec-from-file: discard "discards uncommitted changes"
  git checkout,switch -f,--force,--discard-changes,-B,-C,--force-create: discard "overwrites a branch or uncommitted changes"
  git stash list,show: look
  git stash drop,clear: discard "discards stashed changes"
  git branch,tag: look <edit>... --contains,--merged,--no-merged,--points-at,--sort,--format=<text> -a,-r,-v
  git branch,tag -l,--list: <text>...
  git branch --show-current: >word
  git branch -D,-M,-C,-f,--force: discard "deletes or overwrites a branch, merged or not"
  git tag -d,--delete,-f,--force: discard "deletes or moves a tag"
  git reflog expire,delete: discard "discards git's record of lost commits"
  git gc --prune: discard "discards lost commits"
  git filter-branch,filter-repo,update-ref,prune,replace,read-tree,checkout-index: discard "can rewrite history or discard changes"
  git symbolic-ref: look <text> <edit>
  git worktree list: look
  git worktree add,move,prune,lock,unlock: edit <write> <text> -b=<text>
  git worktree remove: edit <delete>
  git worktree add,remove -f,--force,-B: discard "can discard a worktree's changes"
  git config: look <text> <system>... -f,--file=<read> --local,--global,--get,--get-all,--get-regexp,-l,--list,--show-origin
  git config get,list: look
  git config user.name,user.email,commit.gpgsign: look <edit>
  git config user.name,user.email,commit.gpgsign --global,--system,-f,--file: <system>
  git config --unset,--unset-all,--remove-section,--rename-section,-e,--edit: system "changes git's settings"
  git remote: look <system>... -v
  git remote add,set-url,rename,remove,rm: system "changes where git pushes and fetches"
  git remote get-url,show,update,prune: fetch <text>...
  git fetch,ls-remote: fetch --upload-pack=<unknown>
  git fetch -f,--force,-u,--update-head-ok: discard "can overwrite local branches"
  git pull: install --upload-pack=<unknown> "merges a remote branch"
  git clone: fetch <arg> <write> write:. -b,--branch,--depth,-o=<text> -c,--config=<set> -u,--upload-pack,--template=<unknown> "copies a repository"
  git submodule,lfs: look <unknown>
  git submodule,lfs status,ls-files: look <arg>...
  git submodule,lfs init,update,add,sync,fetch,pull: install <arg>...
  git submodule update -f,--force: discard
  git submodule foreach: run <command> --recursive
  git push,send-email: publish -u,--set-upstream,--tags -o,--push-option,--repo=<text> --receive-pack,--exec=<unknown> "sends commits to a remote"
  git push -d,--delete,--prune: publish "deletes a remote branch"
  git push -f,--force*,--mirror: publish "rewrites a remote branch"
  git push -n,--dry-run: fetch
  git credential*: secret

  # GitHub and GitLab
  gh,glab: publish -R,--repo,-q,--jq,-t,--template,--json,-b,--body,--title,--search=<text> --body-file=<read> "changes something on the forge"
  & status,search,version,help: fetch
  & * view,list,ls,diff,checks,status,watch: fetch
  & pr,mr checkout: install "checks out a remote branch"
  & pr,mr checkout -f,--force: discard
  & pr,mr merge: publish "merges a request into a shared branch"
  & repo clone: fetch <text> <write>
  & run,release download: install -D,--dir,-O,--output=<write> "downloads files"
  & auth token: secret
  & auth status -t,--show-token: secret
  & api: fetch <text> -X,--method=<text> -f,--raw-field,-H,--header=<text> -F,--field=<arg> --input=<read> --paginate --hostname=<host>
  & api -f,--raw-field,-F,--field,--input,-X,--method: publish "changes something on the forge"
  & api -X=GET,--method=GET: fetch
  & api graphql: fetch
  & api graphql -f,-F: fetch
  & api graphql -f=*mutation*,-F=*mutation*,-F=*=@*,--raw-field,--field,--input,-X,--method: publish "changes something on the forge"

  # Task runners and version managers
  make,gmake,just,task,rake,ninja,mage,invoke,tox,nox,poe: run <task>... -C,--directory=<dir> -f,--file,--justfile=<@shell> --eval,--command=<unknown>
  just -c: unknown
  tox,nox: -e,-s=<task>
  turbo,nx,lerna,moon,bazel,bazelisk: run <task>... -t,--target,--targets=<task> --filter,--scope=<text>
  cmake: run -B,--build=<write> --target=<task> -E,-P=<unknown> --install=<system>
  gcc,g++,cc,c++,clang,clang++,rustc,javac,kotlinc,protoc,ctest,meson: run -o,-d,--out-dir=<write>
  mise,asdf: run <task>... -C,--cd=<dir> -q,-y
  & ls,list,current,which,where,version,doctor,registry,search,outdated,latest,ls-remote,tasks,help: look <text>...
  mise tasks run,r: run <task>...
  mise,asdf install,i,use,upgrade: install <text>...
  & self-update,implode,settings,set,global,plugins,plugin,trust,uninstall,prune: system
  mise use -g,--global: system
  mise env: secret
  mise exec,x: unknown <text>... --=<command> -c,--command=<shell>
  mise exec,x --,-c,--command: run
  direnv exec: run <text> <command>
  pre-commit,prek,lefthook,hk: run
  & install,uninstall: edit write:.git/hooks
  shfmt,clang-format,taplo,stylua,markdownlint,markdownlint-cli2,codespell,typos: run <write>...

  # Rust and Go
  cargo: -C=<dir> --manifest-path,--target-dir=<write> --config=<unknown> -q,--quiet,-v,--offline,--locked,--frozen -p,--package,--features=<text>
  cargo +*: = cargo
  cargo build,b,check,c,test,t,bench,clippy,doc,fmt,fix,clean,package,rustc,rustdoc,miri: run
  cargo nextest,insta,llvm-cov,tarpaulin,expand,machete,udeps,deny,audit,fuzz,mutants,hack,msrv,semver-checks,sort,shear,bloat,flamegraph: run
  cargo run,r,xtask,make: run <task> <task> <arg>... --bin,--example=<task>
  cargo tree,metadata,version,help,pkgid,locate-project: look
  cargo -V,--list: look
  cargo search,info,outdated: fetch
  cargo add,remove,rm,update,fetch,vendor,generate-lockfile: install
  cargo new,init: edit <write>
  cargo install,uninstall,binstall,login: system "changes the programs or keys in the user's home"
  cargo publish,yank,owner,release: publish --allow-dirty "changes a published package"
  cargo publish -n,--dry-run: run
  rustfmt: <write>... --edition,--config=<text>
  gofmt,gofumpt,goimports: <read>... -r,-local=<text>
  & -w: <write>...
  rustup: system
  rustup show,which: look
  rustup * list: look
  rustup run: <text> <command>
  go: -C=<dir> -o,-coverprofile,-cpuprofile,-memprofile,-trace,-outputdir=<write> -run,-bench,-tags,-ldflags=<text> -exec,-toolexec,-vettool=<unknown>
  go build,test,vet,fmt,fix,generate,clean,tool,work: run
  go run: run <task> <task> <arg>...
  go list,doc,version,env,help: look
  go env -w,-u: system
  go clean -modcache: system
  go get,mod: install
  go install: system "puts a program in the user's home"
  golangci-lint,staticcheck,govulncheck,gotestsum,gopls,mockgen: run

  # Python
  python,python2,python3,python3.*,pypy3,ipython: run <@code> -c=<code> -m=<tool> -W,-X=<text> -u,-B,-I,-E,-O,-s,-S,-q
  & -c: <arg>...
  & -V: look <arg>...
  pytest,unittest,py_compile,compileall,mypy,pyright,basedpyright,pyrefly,ty,flake8,pylint,pyflakes,pycodestyle,pydocstyle,bandit,vulture: run
  sphinx-build,uvicorn,gunicorn,streamlit,fastapi,deptry,pip-audit,lint-imports,radon,mutmut,behave,pyinstaller: run
  pytest,unittest: -k,-m,-p,-W=<text> --junitxml,--junit-xml=<write> --basetemp=<erase>
  timeit: run <code>... -s=<code> -n,-r=<text>
  venv,virtualenv: edit <write>...
  ruff,black,isort,autopep8,yapf: run <write>... --config=<arg> --select,--ignore,--exclude,--output-format=<text> -o,--output-file=<write>
  ruff check,format: run
  ruff check: <arg>...
  ruff check --fix*,--add-noqa: <write>...
  coverage: run
  coverage run: run <@code> -m=<tool> --source,--omit=<text> -a,-p,--branch
  mkdocs,flask,django-admin,manage.py,hatch,pdm,rye,maturin,jupyter: run <task> <task> <arg>...
  alembic: discard "changes a database"
  alembic revision,history,heads,current,check: run
  pip,pip3: -q
  & list,show,freeze,check: look
  & index,download: fetch -d,--dest=<write>
  & install,uninstall,wheel,sync,compile: install -t,--target,--prefix,--root=<write> -i,--index-url,--extra-index-url=<host>
  & install,uninstall --user,--break-system-packages: system
  uv,poetry,pipenv,pixi,conda,mamba,micromamba: --directory,-C=<dir> --project=<write> -q,--quiet,--offline,--no-cache
  & sync,lock,add,remove,install,update,venv,init,export: install
  & tree,show,list,info,check,version: look
  uv,poetry,pipenv,pixi,hatch,pdm,rye,conda,mamba,micromamba run: run <command> --with,--python,-p,--extra,--group,--package,-n,-e=<text>
    --env-file=<read> -m,--module=<tool> --frozen,--locked,--isolated,--active,--dev,--script,--all-*,--no-*
  uv,poetry build: run
  uv pip: = pip
  uv python list,find: look
  uv tool run: = uvx
  uv,pipx tool,install,python,self: system
  pipx run: = uvx
  uvx: install <command> --from,--with,--python,-p=<text> -q
  uv,poetry,flit,twine publish,upload: publish "publishes a package"
  twine check: look

  # JavaScript
  node,tsx,ts-node: run <@code> -e,--eval=<code> -r,--require,--import,--loader,--env-file=<arg> --input-type=<text> --run=<task>
    --experimental-*,--no-*,--trace-*,--enable-source-maps,--inspect,--watch,--transpile-only
  & -p,--print: <code> <arg>...
  & -e,--eval,--test,--run,-c,--check: <arg>...
  node,npm,pnpm,yarn,bun -v: look <arg>...
  npm,pnpm,yarn,bun: --prefix,-C,--dir,--cwd=<dir> --filter,-F,--workspace,--loglevel=<text> -s,--silent,-r,--recursive,--workspaces,--if-present
    --parallel,--stream,--bun,--watch,--hot
  npm: -w=<text>
  pnpm,yarn,bun: run <tool> -w
  bun: -e,--eval,-p,--print=<code>
  npm,pnpm,yarn,bun test,t,start,build,pack: run <arg>...
  npm,pnpm run,run-script: run <task> <arg>...
  yarn,bun run: run <tool>
  npm,pnpm,yarn,bun ls,list,why,explain,root,prefix,bin,help: look <text>...
  & view,info,show,search,outdated,audit: fetch <text>...
  & install,i,ci,add,remove,rm,uninstall,update,up,upgrade,dedupe,prune,rebuild: install <arg>...
  & init,version,pkg: edit <text>...
  & config,set,link,login,adduser,token,global,cache,store,create: system <text>...
  & config get: look
  & install,i,add,remove,rm,uninstall,update,up,upgrade -g,--global,--location: system "changes the packages of the whole machine"
  & publish,unpublish,deprecate,dist-tag,owner,access: publish <arg>... --tag,--access,--otp=<text> "changes a published package"
  & publish --dry-run: run
  & exec,x,dlx: = npx
  yarn workspace *: = yarn
  npx,bunx,pnpx: run <command> -y,--yes,-q,--no,--no-install,--bun -p,--package=<install> -c,--call=<shell>
  deno run: run <@code> -A,--allow-*,--no-*
  deno eval: run <code>
  deno test,check,lint,fmt,task: run <task> <arg>...
  tsc,vue-tsc,tsgo,jest,vitest,mocha,ava,playwright,cypress,svelte-check,knip,vite,next,nuxt,astro,webpack,rollup,esbuild,tsup,vitepress,ng: run
    --outDir,--outdir,--outfile,--outputFile=<write>
  ng deploy: publish
  eslint,prettier,biome,@biomejs/biome,oxlint,stylelint,dprint: run -c,--config,--ignore-path=<read> --ext,--rule,-f,--format=<text> -o,--output-file=<write>
  eslint,prettier,biome,@biomejs/biome,oxlint,stylelint -w,--write,--fix: <write>...
  rimraf: <erase>...
  cross-env: <command>

  # Java and other languages
  mvn,mvnw,gradle,gradlew,sbt,ant: run <task>... -pl,--tests,-x=<text> -f,-p=<write> -q,-B,-U,-D*,-P*
  mvn,mvnw install: run
  & clean install: run
  java: run -cp,-classpath,-jar=<arg> <task> <task> <arg>...
  dotnet,swift,mix,composer,zig,flutter,dart,bundle,rails,artisan: run <task> <task> <arg>...
  composer,bundle install,update,add,require: install
  bundle exec: run <command>
  rails runner,console,dbconsole: unknown
  artisan tinker: unknown
  rspec,rubocop,phpunit,phpstan: run
  gem: system
  gem push,yank: publish
  perl,ruby: run <@perl> -e,-E=<perl> -I,-M,-r,-F=<text> -n,-p,-l,-a,-w,-c
  & -e,-E: <read>...
  & -i: <write>...
  php: run <@perl> -r=<perl> -l
  php -r: <arg>...

  # Containers
  podman,nerdctl: = docker
  docker-compose: = docker compose
  docker container: = docker
  docker: -H,--host,--context=<publish>
  docker ps,ls,images,logs,version,info,stats,top,port,history,diff,inspect: look
  docker image,volume,network,context,buildx,system ls,inspect,df: look
  docker pull,search: fetch
  docker build,tag: run -t,--tag=<text> -o,--output=<unknown>
  docker buildx build: = docker build
  docker build --push: publish
  docker run,exec: run <text> <command> -v,--volume=<mount> --env-file=<read> -e,--env,-w,--workdir,-u,--user,-p,--name,--platform,--network=<text>
    -i,-t,-d,--rm,--init --mount,--entrypoint,--volumes-from=<unknown>
  docker run,exec --privileged,--pid,--device,--cap-add: system "gives a container power over this machine"
  docker start,stop,restart,kill,login,cp: system
  docker rm,rmi,prune: discard "deletes containers or images"
  docker * rm,remove,prune: discard "deletes containers, images or volumes"
  docker push: publish
  docker compose: -f,--file,--env-file=<read> -p,--project-name,--profile=<text>
  docker compose ps,ls,logs,images,top,version: look -f
  docker compose build,up,down,start,stop,restart,pull: run
  docker compose run,exec: run <text> <command> -T,-i,-t,-d,--rm,--no-deps -e,-w,-u=<text> -v,--volume=<mount> --entrypoint=<unknown>
  docker compose down -v,--volumes,--rmi: discard "deletes the services' data"
  docker compose push: publish

  # Clouds. Whatever is not known to read is taken to change something.
  kubectl,oc,helm: publish -n,--namespace,--context,--kube-context,-o,--output,-l=<text> --kubeconfig=<read> -A "changes a cluster"
  & get,describe,logs,top,explain,version,api-resources,cluster-info,diff,list,ls,status,history,search,show: fetch
  & lint,template,kustomize: look
  kubectl,oc config current-context,get-contexts: look
  & rollout status,history: fetch
  & get,describe *secret*: secret
  terraform,tofu,terragrunt,pulumi,cdk,sam,serverless,sls: publish -chdir=<dir> "changes or destroys infrastructure"
  terraform,tofu,terragrunt,pulumi,cdk,sam fmt,validate,version,synth,build: run
  terraform,tofu,terragrunt,pulumi,cdk init,plan,preview,diff: install "reads the state of infrastructure"
  aws,gcloud,gsutil,az,doctl,fly,flyctl,heroku,vercel,netlify,wrangler,firebase,railway,supabase,ansible,ansible-playbook: publish
    --profile,--region,--project,--output,--query=<text> --no-cli-pager "changes something in the cloud"
  aws * describe-*,list-*,ls,get-caller-identity,tail: fetch
  gcloud,az,doctl,fly,flyctl,wrangler,firebase,supabase * list,describe,show: fetch
  gcloud,az,doctl compute,run,container,sql,storage,functions,network * list,describe,show: fetch
  & * delete,create,deploy *: publish "changes something in the cloud"
  gsutil,fly,flyctl,heroku,vercel,netlify,railway,supabase ls,status,logs,whoami: fetch
  wrangler,netlify,vercel dev,build,types: run

  # Databases. SQL that is more than a query discards data.
  psql,mysql,mariadb: fetch <arg>... @sql:- -c,--command,--execute=<sql> -f,--file=<@sql> -h,--host=<host> -U,-u,-d,-P=<text> -o,--output=<write>
  mysql,mariadb: -e=<sql>
  psql -c,--command,-f,--file,-l: <arg>...
  mysql,mariadb -e,--execute: <arg>...
  sqlite3,duckdb: <read> <sql> <sql>... -cmd,-c=<sql> -init=<@sql> -separator=<text>
  redis-cli,valkey-cli,mongo,mongosh,dropdb,createdb,pg_restore,mongorestore,mysqladmin,flyway,liquibase,dbmate,goose: discard -h,-p,-n=<text>
    "can change or drop a database"
  redis-cli,valkey-cli ping,PING,info,INFO,get,GET,keys,KEYS,ttl,TTL: fetch
  pg_dump,mysqldump,pg_isready: fetch -h,--host=<host> -f,--file,--result-file=<write>
  prisma,drizzle-kit,knex,sequelize,typeorm,diesel,sqlx: discard "can change or drop a database"
  prisma,drizzle-kit,sqlx generate,format,validate,check,prepare: run

  # Calls in inline code. A name that starts with a dot is a method of a path.
  system(),*.system(),popen(),*.popen(),exec(),shell_exec(),passthru(),spawn(),*execSync(),*spawnSync(),*execFileSync(),Open3.*(): <shell>
  subprocess.run(),subprocess.call(),subprocess.check_*(),subprocess.Popen(),subprocess.get*(),*child_process.*(),*.create_subprocess_*(): <shell>
  eval(),qx(),Function(),os.exec*(),os.spawn*(),os.posix_spawn*(),pty.*(),runpy.*(),Bun.spawn*(),Deno.Command(),Deno.run(): unknown
    "has inline code that runs other code"
  *rmtree(),*rmSync(),*fs.rm(),*promises.rm(),rm(),*rmdirSync(),*.rm_r*(),remove_tree(),Deno.remove*(),os.removedirs(): <erase>
  os.remove(),os.unlink(),os.rmdir(),unlink(),*fs.unlink(),*unlinkSync(),File.delete(),FileUtils.rm(),.unlink(),.rmdir(): <delete>
  os.rename(),os.replace(),shutil.move(),*renameSync(): <write> <write>
  shutil.copy*(),*copyFileSync(),*cpSync(): <read> <write>
  open(),io.open(),codecs.open(),File.open(),File.read(),*readFile*(),Bun.file(),file_get_contents(),.open(),.read_text(),.read_bytes(): <read>
  *writeFile*(),*appendFile*(),Bun.write(),File.write(),file_put_contents(),os.chmod(),os.truncate(),os.symlink(),*chdir(),.write_text(),.write_bytes(): <write>
  *urlopen(),*urlretrieve(),requests.get(),httpx.get(),fetch(): fetch <host> <publish>
  requests.post(),requests.put(),requests.patch(),requests.delete(),requests.request(),httpx.post(),httpx.put(),httpx.delete(),smtplib.*(),socket.socket(),boto3.*():
    publish "has inline code that sends data to another machine"
  os.kill*(): system
  # SQL is judged as a name is, by words such as `drop`.
  *.execute(),*.executescript(): <task>
