$schema: http://json-schema.org/draft-07/schema#
title: MITR policy
type: object
required: [policy]
additionalProperties: false
properties:
  policy: {type: string, description: Its name.}
  mode: &mode
    enum: [enforce, shadow]
    description: In shadow mode a verdict is recorded, and the call proceeds.
  timezone: {type: string, description: "An IANA name. It sets calendar windows, and times written without an offset."}
  agent: {$ref: "#/definitions/schemas", description: The attributes that an agent's token carries.}
  context: {$ref: "#/definitions/schemas", description: "What the adapter sends with a call, and the model cannot set."}
  schemas: {$ref: "#/definitions/names", description: Files that hold an MCP tools/list result.}
  programs: {$ref: "#/definitions/names", description: "What programs do, one entry a line, for `shell()`."}
  held_keys: {type: boolean, description: Only a signature made with a key that its signer holds counts.}
  nullable: {type: boolean, description: Whether OpenAPI's `nullable` counts in the files under `schemas`.}
  tables: {type: [object, "null"], description: Constant lists and maps.}
  lists:
    type: [object, "null"]
    description: Sets of keys that `mitr list load` fills. A rule asks `value in lists.NAME`.
    additionalProperties:
      type: object
      required: [keys]
      additionalProperties: false
      properties:
        keys: {enum: [exact, caseless, alphanumeric, iban], description: Which spellings of a key count as one.}
        max_age: {$ref: "#/definitions/span"}
        column: {type: string, description: The heading of the keys in a CSV file.}
  let: &let
    type: [object, "null"]
    additionalProperties: {type: [string, number, boolean, array, object]}
    description: Named expressions.
  rules:
    type: [object, "null"]
    description: Rules for every tool, or for those in a rule's own tools.
    additionalProperties:
      <<: &rule {type: [string, boolean, object], required: [require], additionalProperties: false}
      properties:
        <<: &rule_keys
          require: &expression {$ref: "#/definitions/expression"}
          because: {type: string, description: An expression that says in a sentence why the rule failed.}
          message: {type: string, description: What the agent is told when the rule fails.}
          secret: {type: boolean, description: Show the agent only the rule's name and message.}
        tools: &names {$ref: "#/definitions/names"}
  tools:
    type: [object, "null"]
    description: A name or a glob for each tool. An exact name wins, then the first glob.
    additionalProperties: {$ref: "#/definitions/tool"}
  budgets:
    type: [object, "null"]
    additionalProperties:
      type: object
      required: [window, limit]
      additionalProperties: false
      properties:
        tools: *names
        per: &per {type: [array, string, "null"], description: "Expressions that key it. [] is the whole fleet."}
        window: &window {anyOf: [{enum: [minute, hour, day, week, month, year, session, forever]}, &span {$ref: "#/definitions/span"}]}
        spend: *expression
        limit: *expression
        refund_failures:
          type: [boolean, string]
          description: "When a failed call gives its spend back: an expression over `result`, or true for any failure."
  guarantees:
    type: [object, "null"]
    description: What no allowed call, or no sequence of calls, may do. Each is proved at load.
    additionalProperties:
      type: object
      anyOf:
        - required: [tool, never]
          additionalProperties: false
          properties: {tool: *names, never: *expression}
        - required: [tool, total, window, at_most]
          additionalProperties: false
          properties:
            {tool: *names, when: *expression, total: *expression, per: *per, window: *window, at_most: *expression}
        - required: [tool, after]
          additionalProperties: false
          properties:
            tool: *names
            when: *expression
            after: *names
            matching:
              type: [object, array, string, "null"]
              description: An expression over this call → one over the earlier call and its result.
            once: {type: boolean, description: Each success lets only one call run.}

definitions:
  expression: {type: [string, number, boolean, array, object], description: An expression in CEL's syntax.}
  names: {type: [array, string], items: {type: string}}
  span: {type: string, pattern: '^([0-9.]+(d|h|m|s|ms))+$', examples: [90s, 24h, 7d]}
  schemas: {type: [object, "null"], additionalProperties: {type: [object, boolean], description: A JSON Schema.}}
  tier:
    enum: [R0, R1, R2, R3, R4, R5]
    description: R0 reads, R1 is undone in the session, R2 labels, R3 drafts, R4 reaches the outside, R5 cannot be undone.
  tool:
    type: [object, "null"]
    additionalProperties: false
    properties:
      tier:
        anyOf:
          - &tier {$ref: "#/definitions/tier"}
          - type: array
            items: {type: object, required: [is], additionalProperties: false, properties: {when: *expression, is: *tier}}
      mode: *mode
      args: {$ref: "#/definitions/schemas", description: A JSON Schema for each argument.}
      optional: *names
      other_args: {type: boolean, description: Take arguments that are not declared.}
      let: *let
      rules:
        type: [object, "null"]
        description: All must be true.
        additionalProperties: {<<: *rule, properties: *rule_keys}
      remember:
        type: [array, object]
        description: What a successful result teaches the session.
        items:
          type: object
          required: [into, key, value]
          additionalProperties: false
          properties: {into: {type: string}, key: *expression, value: *expression, each: *expression, when: *expression, ttl: *span}
      forget:
        type: [array, object]
        description: What stops being known once the call is allowed.
        items: {type: object, required: [from, key], additionalProperties: false, properties: {from: {type: string}, key: *expression}}
      untrusted: {type: [boolean, string], description: "Its results hold outsiders' text, so allowing it taints the session."}
      when_tainted: {type: [boolean, string], description: "For R4 and R5: what must hold in a tainted session."}
      personal_data: {enum: [mask, deny, allow]}
      keep: {type: [array, string, object], description: "Arguments left unmasked, or the kinds of data left in each."}
      redact: {$ref: "#/definitions/names", description: Arguments that the journal never shows.}
      adjust: {$ref: "#/definitions/names", description: Arguments that a repair may change.}
      queue:
        type: object
        additionalProperties: false
        properties: {auto: {type: boolean}, expires: *span, may_sign: *expression}
      targets:
        description: The arguments that say where a call acts, each with its kind.
        type: object
        additionalProperties:
          type: [string, object]
          required: [kind]
          additionalProperties: false
          properties: {kind: {type: string}, when: *expression, value: *expression}
      vouches:
        description: By kind, the values of a result that outsiders cannot choose.
        type: object
        additionalProperties: *expression
      halts: {type: boolean, description: "With false, its refusals count no round and never close it."}
      instead: {type: string, description: A safer tool to suggest on refusal.}
