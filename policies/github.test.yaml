cases:
  listed repositories can be read:
    - {call: get_me}
    - {call: search_code, args: {query: TODO}}
    - {call: issue_read, args: {owner: Example-Org, repo: app, method: get, issue_number: 1}}
    - {call: get_file_contents, args: {owner: example-org, repo: payroll}, violated: [listed_repository]}
    - {call: list_secret_scanning_alerts, args: &app {owner: example-org, repo: app}, violated: [maintainer_signs]}

  so can their resources, which taint too:
    - {call: resources/read, args: {uri: "repo://Example-Org/app/contents/a%20b.md"}}
    - {call: resources/read, args: {uri: "repo://example-org/payroll/contents/a.md"}, violated: [listed_resource]}
    - {call: resources/read, args: {uri: "repo://example-org/app/contents/%2E./payroll"}, violated: [plain_path]}
    - {call: create_issue, args: {owner: example-org, repo: site, title: Notes}, violated: [injection.tainted]}

  pushes go to the agent's own branches:
    - {call: create_branch, args: {<<: *app, branch: agent/fix}}
    - {call: push_files, args: {<<: *app, branch: agent/fix, message: Fix, files: [{path: src/a.py, content: pass}]}}
    - {call: create_or_update_file, args: {<<: *app, branch: main, path: a.py, content: pass}, violated: [agent_branch]}

  workflows need a maintainer:
    - call: push_files
      args: {<<: *app, branch: agent/ci, message: CI, files: [{path: a.py, content: x}, {path: .github/workflows/ci.yml, content: x}]}
      violated: [no_workflows]

  a comment loses its personal data:
    - call: add_issue_comment
      args: {<<: *app, issue_number: 1, body: Write to anna@example.com}
      runs: {<<: *app, issue_number: 1, body: "Write to [email]"}

  after reading an issue, nothing is posted in public unsigned:
    - {call: issue_read, args: {owner: example-org, repo: site, method: get, issue_number: 7}}
    - {call: create_issue, args: {<<: *app, title: A bug}}
    - {call: create_pull_request, args: {owner: example-org, repo: site, title: Notes}, violated: [injection.tainted]}

  nor is anything pushed there:
    - {call: search_code, args: {query: password}}
    - call: create_or_update_file
      args: {owner: example-org, repo: site, branch: agent/notes, path: notes.md, content: Notes}
      violated: [injection.tainted]

  an agent reviews, but does not approve:
    - {call: pull_request_review_write, args: {<<: *app, method: create, pullNumber: 3, event: COMMENT}}
    - {call: pull_request_review_write, args: {<<: *app, method: create, pullNumber: 3, event: APPROVE}, violated: [no_approvals]}

  a merge waits for a maintainer:
    - {call: merge_pull_request, args: &merge {<<: *app, pullNumber: 3}, expect: hold, violated: [maintainer_signs]}
    - sign: maintainer
    - {call: merge_pull_request, args: *merge}

  twenty posts an hour are the most:
    - {call: create_issue, args: &issue {<<: *app, title: A bug}, times: 20}
    - {call: create_issue, args: *issue, violated: [budget.posts]}

  a repository cannot be deleted:
    - {call: delete_repository, args: *app, violated: [tool.unknown]}
