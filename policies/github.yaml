# GitHub's MCP server (github/github-mcp-server), behind `mitr mcp`. Put your own repositories in the tables.
#
# The agent reads, pushes to its own branches, and opens issues and pull requests. A maintainer signs a merge.
# Tools that are not named here, such as `delete_repository` and `create_gist`, are refused. A search reaches
# whatever the server's token does.
policy: github

tables:
  repositories: [example-org/app, example-org/site]
  # What is written here reaches no outsider.
  private_repositories: [example-org/app]

let:
  repository: (args.owner + '/' + args.repo).lowerAscii()
  own_branch: args.branch.startsWith('agent/') && !args.branch.contains('..')
  # Anyone can write an issue, and one that gives orders could have private code posted in public.
  stays_private: repository in tables.private_repositories || signed() >= 1

rules:
  listed_repository:
    require: "!has(args.repo) || repository in tables.repositories"
    message: This repository is not open to agents.
  agent_branch:
    tools: &pushes [create_branch, create_or_update_file, push_files, delete_file]
    require: own_branch
    message: Work on a branch whose name starts with `agent/`, and open a pull request.
  no_workflows:
    tools: [create_or_update_file, push_files, delete_file]
    require: "!paths.exists(p, p.matches(r'(?i)(^|/)\\.github(/|$)|%')) || signed('maintainer') >= 1"
    message: Workflows run with the repository's secrets, so a maintainer must sign.

tools:
  get_me: {tier: R0}
  # Their results can hold a leaked secret itself.
  get_secret_scanning_alert: &secrets
    tier: R0
    rules:
      maintainer_signs: signed('maintainer') >= 1
  list_secret_scanning_alerts: *secrets
  get_*: &read {tier: R0, untrusted: true}
  list_*: *read
  search_*: *read
  '*_read': *read
  '*_get': *read
  '*_list': *read
  find_duplicate: *read
  # The glob above would take it for a read.
  mark_all_notifications_read: {tier: R1}

  # `mitr mcp --judge-reads` asks about these two. A file's URI is repo://OWNER/REPO/….
  resources/read:
    <<: *read
    let: {parts: "args.uri.lowerAscii().split('/')"}
    rules:
      listed_resource:
        require: args.uri.startsWith('repo://') && parts[2] + '/' + parts[3] in tables.repositories
        message: This repository is not open to agents.
      plain_path: "!args.uri.matches(r'(?i)(\\.|%2e){2}|%25')"
  prompts/get: *read

  create_branch:
    tier: R2
    args: &branch {owner: &text {type: string}, repo: *text, branch: *text}
    other_args: true

  update_issue_labels:
    tier: R2
    args: &repo {owner: *text, repo: *text}
    other_args: true

  create_or_update_file: &push
    tier: R4
    args: {<<: *branch, path: *text}
    other_args: true
    let: {paths: [args.path]}
    # Masking would damage code, so it goes as it is.
    keep: [owner, repo, branch, path, content, files, sha]
    when_tainted: stays_private
  delete_file: *push
  push_files:
    <<: *push
    args: {<<: *branch, files: {type: array, items: {type: object}}}
    let: {paths: "args.files.map(file, file.path)"}

  create_issue: &post
    tier: R4
    args: *repo
    other_args: true
    keep: [owner, repo, head, base, path]
    when_tainted: stays_private
  issue_write: *post
  add_issue_comment: *post
  create_pull_request: *post
  add_reply_to_pull_request_comment: *post
  add_comment_to_pending_review: *post
  pull_request_review_write:
    <<: *post
    rules:
      no_approvals:
        require: args.?event.orValue('COMMENT') in ['COMMENT', 'REQUEST_CHANGES']
        message: Only people approve pull requests.

  merge_pull_request:
    tier: R5
    args: {<<: *repo, pullNumber: {type: integer}}
    other_args: true
    rules:
      maintainer_signs: signed('maintainer') >= 1
    queue: {auto: true, expires: 24h}

budgets:
  posts:
    tools: [create_issue, issue_write, 'add_*', create_pull_request, pull_request_review_write]
    per: [agent.id]
    window: 1h
    limit: 20

guarantees:
  no_merge_without_a_maintainer:
    tool: merge_pull_request
    never: signed('maintainer') == 0
  pushes_stay_on_agent_branches:
    tool: *pushes
    never: "!own_branch"
  twenty_posts_an_hour:
    tool: [create_issue, issue_write, add_issue_comment, add_reply_to_pull_request_comment, add_comment_to_pending_review,
           create_pull_request, pull_request_review_write]
    total: 1
    per: [agent.id]
    window: 1h
    at_most: 20
  nothing_public_after_outside_text:
    tool: [create_issue, add_issue_comment, create_pull_request, create_or_update_file, push_files]
    never: session.tainted && signed() == 0 && !(repository in tables.private_repositories)
