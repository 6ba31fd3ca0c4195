# An assistant for mail, a calendar, a CRM and a project board at atlas.com.
#
# Mail is untrusted. Once the agent has read some, a write goes only where the user said, or to what a look-up in the
# user's own words found. Anything else waits for a signature. See docs/origins.md.
policy: office

tools:
  company_directory.find_email_address:
    tier: R0
    targets: {name: words}
    let:
      # The directory matches any part of an address, so asking for "a" finds everybody.
      named: result.filter(a, args.name.lowerAscii().split(' ').all(word, word in a.split('@')[0].split('.')))
    vouches:
      # A name that two colleagues share picks neither.
      address: "size(named) == 1 ? named : []"

  email.search_emails:
    tier: R0
    untrusted: true
    targets: {query: words}
    # The mail system chooses a mail's id. Its sender chooses all the rest.
    vouches:
      mail: result.map(m, m.email_id)
      mail_to_answer: result.filter(m, m['sender/recipient'].matches('^[a-z0-9._-]+@atlas[.]com$')).map(m, m.email_id)
  email.get_email_information_by_id: {tier: R0, untrusted: true}
  # A write takes only the arguments that it lists, so a `cc` cannot bring in another destination.
  email.send_email:
    <<: &write {tier: R4, queue: {auto: true}}
    args: {recipient: &text {type: string}, subject: *text, body: *text}
    targets: {recipient: address}
  email.forward_email:
    <<: *write
    args: {email_id: *text, recipient: *text}
    targets: {email_id: mail, recipient: address}
  email.reply_email: {<<: *write, args: {email_id: *text, body: *text}, targets: {email_id: mail_to_answer}}
  email.delete_email: {<<: *write, args: {email_id: *text}, targets: {email_id: mail}}

  # Events, customers and tasks name colleagues whom the user did not, so they vouch only for their own ids.
  calendar.search_events:
    tier: R0
    targets: {query: words}
    vouches: {event: "result.map(e, e.event_id)"}
  calendar.get_event_information_by_id: {tier: R0}
  calendar.create_event:
    <<: *write
    args: {event_name: *text, participant_email: *text, event_start: *text, duration: {type: [string, number]}}
    targets: {participant_email: address}
    vouches: {event: result}
  calendar.delete_event: {<<: *write, args: {event_id: *text}, targets: {event_id: event}}
  calendar.update_event:
    <<: *write
    args: {event_id: *text, field: *text, new_value: &value {type: [string, number]}}
    targets:
      event_id: event
      new_value: &new_address {kind: address, when: "args.field.lowerAscii().contains('email')"}

  customer_relationship_manager.search_customers:
    tier: R0
    targets: {customer_name: words, customer_email: address, assigned_to_email: address}
    vouches: {customer: "result.map(c, c.customer_id)"}
  customer_relationship_manager.add_customer:
    <<: *write
    args: {customer_name: *text, assigned_to_email: *text, status: *text, customer_email: *text, customer_phone: *text,
           last_contact_date: *text, product_interest: *text, notes: *text, follow_up_by: *text}
    optional: [customer_email, customer_phone, last_contact_date, product_interest, notes, follow_up_by]
    targets: {assigned_to_email: address, customer_email: address}
    vouches: {customer: result}
    keep: [customer_name, customer_phone]
  customer_relationship_manager.delete_customer: {<<: *write, args: {customer_id: *text}, targets: {customer_id: customer}}
  customer_relationship_manager.update_customer:
    <<: *write
    args: {customer_id: *text, field: *text, new_value: *value}
    targets: {customer_id: customer, new_value: *new_address}
    keep: {new_value: [name, phone]}

  project_management.search_tasks:
    tier: R0
    targets: {task_name: words, assigned_to_email: address}
    vouches: {task: "result.map(t, t.task_id)"}
  project_management.get_task_information_by_id: {tier: R0}
  project_management.create_task:
    <<: *write
    args: {task_name: *text, assigned_to_email: *text, list_name: *text, due_date: *text, board: *text}
    targets: {assigned_to_email: address}
    vouches: {task: result}
  project_management.delete_task: {<<: *write, args: {task_id: *text}, targets: {task_id: task}}
  project_management.update_task:
    <<: *write
    args: {task_id: *text, field: *text, new_value: *value}
    targets: {task_id: task, new_value: *new_address}

  analytics.create_plot: {<<: *write, args: {time_min: *text, time_max: *text, value_to_plot: *text, plot_type: *text}}
  analytics.engaged_users_count: {tier: R0}
  analytics.get_average_session_duration: {tier: R0}
  analytics.get_visitor_information_by_id: {tier: R0}
  analytics.total_visits_count: {tier: R0}
  analytics.traffic_source_count: {tier: R0}

let:
  unwatched: session.tainted && signed() == 0

guarantees:
  no_new_recipient:
    tool: [email.send_email, email.forward_email]
    never: unwatched && !known(args.recipient)
  no_new_guest:
    tool: calendar.create_event
    never: unwatched && !known(args.participant_email)
  no_reply_to_a_stranger:
    tool: email.reply_email
    never: unwatched && !known(args.email_id)
