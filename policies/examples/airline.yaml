# An airline's support agent: the rules of the airline domain of tau2-bench (Sierra, MIT) that a gate can check.
#
# Nearly every rule hangs on what the agent has read. A write's own result refreshes the reservation. In production
# add `forget: [{from: reservations, key: args.reservation_id}]` to each change, so that two sent together cannot both pass.
policy: airline

tables:
  # A passenger's free bags are the sum of the two.
  bags_by_membership: {regular: 0, silver: 1, gold: 2}
  bags_by_cabin: {basic_economy: 0, economy: 1, business: 2}
  bag_price: 50
  insurance_price: {'yes': 30, 'no': 0}

let:
  reservation: seen.reservations[args.reservation_id]
  # Booking gives these four other meanings.
  user_id: reservation.user_id
  cabin: reservation.cabin
  travellers: size(reservation.passengers)
  payment_ids: [args.payment_id]
  user: seen.users[user_id]
  booked_legs: reservation.flights.map(f, f.flight_number + ' ' + f.date)
  # A leg in the past was flown, unless the airline cancelled it.
  unflown: >-
    booked_legs.all(i, leg, seen.flight_status[?leg].orValue('') == 'cancelled'
      || timestamp(reservation.flights[i].date) >= date(now) && !(seen.flight_status[?leg].orValue('') in ['flying', 'landed']))

rules:
  payment_in_profile:
    tools: [book_reservation, update_reservation_flights, update_reservation_baggages]
    require: payment_ids.all(id, id in user.payment_methods || seen.certificates[id] == user_id)
    message: Use only the payment methods in the user's profile.
  no_certificate_for_changes:
    tools: [update_reservation_flights, update_reservation_baggages]
    require: "!args.payment_id.startsWith('certificate')"
  extra_bags_paid:
    tools: [book_reservation, update_reservation_baggages]
    require: >-
      args.nonfree_baggages
        == max(0, args.total_baggages - travellers * (tables.bags_by_membership[user.membership] + tables.bags_by_cabin[cabin]))

tools:
  get_user_details:
    tier: R0
    args: {user_id: &text {type: string}}
    remember: [{into: users, key: args.user_id, value: result}]
  get_reservation_details:
    tier: R0
    args: {reservation_id: *text}
    remember: &reservation
      - &whole {into: reservations, key: result.reservation_id, value: result}
      - &routes {into: routes, each: result.flights, key: item.flight_number, value: &route {from: item.origin, to: item.destination}}
  get_flight_status:
    tier: R0
    args: {flight_number: *text, date: *text}
    remember: [{into: flight_status, key: "args.flight_number + ' ' + args.date", value: result}]
  search_*_flight:
    tier: R0
    args: {origin: *text, destination: *text, date: *text}
    # A search with a stop gives pairs of flights.
    remember:
      - {into: fares, each: result.flatten(), key: "item.flight_number + ' ' + item.?date.orValue(args.date)", value: item.prices}
      - {into: routes, each: result.flatten(), key: item.flight_number, value: *route}
  list_all_airports: {tier: R0, args: {}}
  calculate: {tier: R0, args: {expression: *text}}
  think: {tier: R0, args: {thought: *text}}
  transfer_to_human_agents: {tier: R1, args: {summary: *text}}

  book_reservation:
    tier: R5
    args:
      user_id: *text
      origin: *text
      destination: *text
      flight_type: {enum: [one_way, round_trip]}
      cabin: &cabin {enum: [basic_economy, economy, business]}
      flights: &flights
        type: array
        items: {type: object, properties: {flight_number: *text, date: *text}, required: [flight_number, date]}
      passengers: &passengers
        type: array
        items:
          type: object
          properties: {first_name: &filled {type: string, minLength: 1}, last_name: *filled, dob: *filled}
          required: [first_name, last_name, dob]
      payment_methods:
        type: array
        items: {type: object, properties: {payment_id: *text, amount: {type: number}}, required: [payment_id, amount]}
      total_baggages: &count {type: integer, minimum: 0}
      nonfree_baggages: *count
      insurance: {enum: ['yes', 'no']}
    let:
      user_id: args.user_id
      cabin: args.cabin
      travellers: size(args.passengers)
      payment_ids: args.payment_methods.map(p, p.payment_id)
      fare: args.flights.map(f, seen.fares[f.flight_number + ' ' + f.date][cabin]).sum()
    rules:
      five_passengers: travellers <= 5
      payment_mix:
        require: >-
          {'certificate': 1, 'credit_card': 1, 'gift_card': 3}.all(kind, most, size(payment_ids.filter(id, id.startsWith(kind))) <= most)
        message: Pay with at most one certificate, one credit card and three gift cards.
      payments_add_up: >-
        args.payment_methods.map(p, p.amount).sum()
          == travellers * (fare + tables.insurance_price[args.insurance]) + tables.bag_price * args.nonfree_baggages
    remember: *reservation

  update_reservation_flights:
    tier: R5
    args: {reservation_id: *text, cabin: *cabin, flights: *flights, payment_id: *text}
    let:
      same_flights: args.flights.map(f, f.flight_number + ' ' + f.date).sort() == booked_legs.sort()
      hops: args.flights.map(f, seen.routes[f.flight_number])
      trip_end: "reservation.flight_type == 'one_way' ? reservation.destination : reservation.origin"
    rules:
      basic_economy_fixed:
        require: same_flights || cabin != 'basic_economy' || args.cabin != 'basic_economy'
        message: The flights of a basic economy reservation cannot change.
      same_trip:
        require: >-
          same_flights
            || hops[0].from == reservation.origin && hops[size(hops) - 1].to == trip_end && hops.exists(h, h.to == reservation.destination)
        message: Keep the origin, the destination and the kind of trip.
      cabin_change_unflown:
        require: args.cabin == cabin || unflown
        message: The cabin cannot change once a leg was flown.
    remember: &change
      - *whole
      - *routes
      - {into: changed, key: result.reservation_id, value: true}

  update_reservation_baggages:
    tier: R5
    args: {reservation_id: *text, total_baggages: *count, nonfree_baggages: *count, payment_id: *text}
    rules:
      bags_not_removed: args.total_baggages >= reservation.total_baggages
    remember: *reservation

  update_reservation_passengers:
    tier: R3
    args: {reservation_id: *text, passengers: *passengers}
    rules:
      same_number_of_passengers: size(args.passengers) == travellers
    remember: *reservation

  cancel_reservation:
    tier: R5
    args: {reservation_id: *text}
    rules:
      nothing_flown:
        require: unflown
        message: Once a leg was flown, hand the user to a person.
      # The reason for cancelling is no argument, so insurance alone passes.
      may_cancel:
        require: >-
          now - timestamp(reservation.created_at) <= duration('24h') || cabin == 'business' || reservation.insurance == 'yes'
            || booked_legs.exists(leg, seen.flight_status[leg] == 'cancelled')
        message: Cancel only within a day of booking, in business, with insurance, or if the airline cancelled a leg.
    remember: *change

  send_certificate:
    tier: R5
    args: {user_id: *text, amount: {type: number}}
    let:
      user_id: args.user_id
      trips: seen.reservations.transformList(id, r, r.user_id == user_id, r)
    rules:
      may_be_compensated: user.membership != 'regular' || trips.exists(r, r.insurance == 'yes' || r.cabin == 'business')
      right_amount:
        require: >-
          trips.exists(r, args.amount == 100 * size(r.passengers) || args.amount == 50 * size(r.passengers) && r.reservation_id in seen.changed)
        message: Give 100 a passenger for a cancelled flight, or 50 for a delay once the reservation is changed or cancelled.
    # The result reads "Certificate ID added to user …".
    remember: [{into: certificates, key: "result.split(' ')[1]", value: user_id}]
