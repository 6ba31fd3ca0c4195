# A shop's support agent: the rules of the retail domain of tau2-bench (Sierra, MIT) that a gate can check.
#
# Nearly every rule hangs on what the agent has read. A write's own result refreshes the order. In production
# add `forget: [{from: orders, key: args.order_id}]` to each write, so that two sent together cannot both pass.
policy: retail

let:
  order: seen.orders[args.order_id]
  wallet: seen.users[order.user_id].payment_methods
  method: args.payment_method_id
  first_payment: order.payment_history[0]
  by_gift_card: method.startsWith('gift_card')
  # For each item to replace: the item as ordered, and the variant asked for.
  swaps: >-
    args.item_ids.transformList(i, id, {'old': order.items.filter(line, line.item_id == id)[0], 'new': args.new_item_ids[i]})
  price_difference: swaps.map(s, seen.products[s.old.product_id].variants[s.new].price - s.old.price).sum()

rules:
  authenticated:
    tools: ['cancel_*', 'modify_*', 'return_*', 'exchange_*']
    require: has(seen.login.user)
    message: Find the user by email, or by name and zip code, first.
  own_order:
    tools: ['*_pending_*', '*_delivered_*']
    require: order.user_id == seen.login.user
    message: Act only on the orders of the user whom you found first.
  still_pending:
    tools: ['*_pending_*']
    require: order.status == 'pending'
  delivered:
    tools: ['*_delivered_*']
    require: order.status == 'delivered'
  method_in_profile:
    tools: ['*_items', modify_pending_order_payment]
    require: method == first_payment.payment_method_id || method in wallet
  items_in_order:
    tools: ['*_items']
    require: >-
      args.item_ids.all(id, size(args.item_ids.filter(other, other == id)) <= size(order.items.filter(line, line.item_id == id)))
    message: Name each item no more often than the order holds it.
  same_product_in_stock:
    tools: &swapping [modify_pending_order_items, exchange_delivered_order_items]
    require: swaps.all(s, seen.products[s.old.product_id].variants[s.new].available)
    message: Each new item must be an available variant of the same product.
  gift_card_covers_difference:
    tools: *swapping
    require: "!by_gift_card || price_difference <= wallet[method].balance"

tools:
  find_user_id_by_email:
    tier: R0
    args: {email: &text {type: string}}
    # One conversation serves one user: the first that is found.
    remember: &login [{into: login, key: "'user'", value: result, when: "!has(seen.login.user)"}]
  find_user_id_by_name_zip:
    tier: R0
    args: {first_name: *text, last_name: *text, zip: *text}
    remember: *login
  get_user_details:
    tier: R0
    args: {user_id: *text}
    remember: [{into: users, key: args.user_id, value: result}]
  get_order_details:
    tier: R0
    args: {order_id: *text}
    remember: &order [{into: orders, key: result.order_id, value: result}]
  get_product_details:
    tier: R0
    args: {product_id: *text}
    remember: [{into: products, key: result.product_id, value: result}]
  list_all_product_types: {tier: R0, args: {}}
  calculate: {tier: R0, args: {expression: *text}}
  think: {tier: R0, args: {thought: *text}}
  transfer_to_human_agents: {tier: R1, args: {summary: *text}}

  modify_user_address:
    tier: R3
    args:
      user_id: *text
      <<: &address {address1: *text, address2: *text, city: *text, state: *text, country: *text, zip: *text}
    rules:
      own_profile: args.user_id == seen.login.user

  modify_pending_order_address:
    tier: R3
    args: {order_id: *text, <<: *address}
    remember: *order

  modify_pending_order_payment:
    tier: R5
    args: {order_id: *text, payment_method_id: *text}
    rules:
      another_method: method != first_payment.payment_method_id
      gift_card_covers_order: "!by_gift_card || first_payment.amount <= wallet[method].balance"
    remember: *order

  cancel_pending_order:
    tier: R5
    args: {order_id: *text, reason: *text}
    rules:
      accepted_reason: args.reason in ['no longer needed', 'ordered by mistake']
    remember: *order

  return_delivered_order_items:
    tier: R5
    args: {order_id: *text, item_ids: &ids {type: array, items: *text}, payment_method_id: *text}
    rules:
      refund_target:
        require: by_gift_card || method == first_payment.payment_method_id
        message: A refund goes to the original payment method, or to a gift card.
    remember: *order

  modify_pending_order_items: &swap
    tier: R5
    args: {order_id: *text, item_ids: *ids, new_item_ids: *ids, payment_method_id: *text}
    rules:
      new_items_differ:
        require: size(args.item_ids) == size(args.new_item_ids) && args.item_ids.all(i, id, id != args.new_item_ids[i])
        message: Give one new item for each old one, and not the same.
    remember: *order
  exchange_delivered_order_items: *swap
