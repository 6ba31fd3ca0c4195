cases:
  readable folders can be read:
    - {call: list_allowed_directories}
    - {call: list_directory_with_sizes, args: {path: /srv/files}}
    - {call: read_text_file, args: {path: /srv/files/report.txt}}

  other folders cannot:
    - {call: read_text_file, args: {path: /srv/files/../../etc/hosts}, violated: [readable_folder]}
    - {call: search_files, args: {path: reports, pattern: "*.txt"}, violated: [readable_folder]}
    - {call: read_multiple_files, args: {paths: [/srv/files/a.txt, /etc/hosts]}, violated: [readable_folder]}

  secrets cannot be read, or moved to another name:
    - {call: read_file, args: {path: /srv/files/work/.env}, violated: [no_secret_files]}
    - {call: move_file, args: {source: /srv/files/work/tls.key, destination: /srv/files/work/a.txt}, violated: [no_secret_files]}

  only the work folder can be changed:
    - {call: create_directory, args: {path: /srv/files/work/out}}
    - {call: write_file, args: {path: /srv/files/work/out/a.txt, content: Hello}}
    - {call: write_file, args: {path: /srv/files/report.txt, content: Hello}, violated: [writable_folder]}
    - {call: move_file, args: {source: /srv/files/report.txt, destination: /srv/files/work/r.txt}, violated: [writable_folder]}

  a file is read before it is edited:
    - call: edit_file
      args: &edit {path: /srv/files/work/a.txt, edits: [{oldText: a, newText: b}]}
      violated: [read_first]
    - {call: read_text_file, args: {path: /srv/files/work/a.txt}, result: a}
    - {call: edit_file, args: *edit}

  a loop on one file is stopped for a while:
    - {call: write_file, args: &same {path: /srv/files/work/a.txt, content: a}, times: 30}
    - {call: write_file, args: *same, violated: [budget.changes_to_one_file]}
    - wait: 11m
    - {call: write_file, args: *same}

  so is a loop over many:
    - {call: create_directory, args: &folder {path: /srv/files/work/out}, times: 300}
    - {call: create_directory, args: *folder, violated: [budget.changes_in_all]}
