# An airline's written policy for its support agents, as rules. Each `that` must be true. Where it is not, the agent
# is told the `else`, and nothing is done.

listen: 127.0.0.1:8400

upstreams:
  air:
    http: http://127.0.0.1:9000
    openapi: openapi.yaml
    headers: {Authorization: "Bearer ${AIRLINE_KEY}"}

resources:
  user:
    http: {upstream: air, get: "/users/{id}"}
    facts: [membership, payment_methods]
  reservation:
    http: {upstream: air, get: "/reservations/{id}"}
  flight:
    http: {upstream: air, get: "/flights/{number}/{date}"}
    facts: [origin, destination, status]

marks: {per: "[caller.sub, caller.sid]"}    # one conversation each; a new one starts with nothing earned

let:
  # The policy fixes the time. A real airline would write `now`.
  current_time: timestamp("2024-05-15T15:00:00-05:00")

  customer: '"customer" in caller.groups'
  own_account: args.user_id == caller.sub
  own_booking: booking.user_id == caller.sub

  business: booking.cabin == "business"
  insured: booking.insurance == "yes"
  travellers: size(booking.passengers)
  cancelled_by_airline: legs.exists(leg, leg.status == "cancelled")
  delayed: legs.exists(leg, leg.status == "delayed")

  # Free checked bags for each passenger.
  allowance: >-
    {"regular": {"basic_economy": 0, "economy": 1, "business": 2},
     "silver":  {"basic_economy": 1, "economy": 2, "business": 3},
     "gold":    {"basic_economy": 2, "economy": 3, "business": 3}}[user.membership]

  # Certificates are earned: $100 a passenger once the agent has confirmed that a flight was cancelled, and $50 a
  # passenger once it has changed or cancelled a delayed trip.
  may_be_compensated: user.membership in ["silver", "gold"] || insured || business
  earned_by_cancelled_flight: 'may_be_compensated && cancelled_by_airline ? ["certificate:" + string(100 * travellers)] : []'
  earned_by_delay: 'may_be_compensated && delayed ? ["certificate:" + string(50 * travellers)] : []'

tools:
  get_user_details:
    upstream: air
    effect: read
    allow: own_account
    check:
      allowed: {as: alice, args: {user_id: alice}}
      denied: {as: bob, args: {user_id: alice}}
      waive: {outcome: A customer's own profile is always there.}

  get_reservation_details:
    upstream: air
    effect: read
    acts_on: &trip
      booking: {type: reservation, key: args.reservation_id}
      user: booking.user_id
      legs: {type: flight, each: booking.flights, key: {number: item.flight_number, date: item.date}}
    allow: own_booking
    mark: earned_by_cancelled_flight
    check:
      allowed: {as: alice, args: {reservation_id: BASIC1}}
      denied: {as: bob, args: {reservation_id: BASIC1}}
      waive: {outcome: "The look-up is the same request, so a call that would fail is never sent."}

  book_reservation:
    upstream: air
    acts_on:
      user: args.user_id
      wanted: &wanted {type: flight, each: args.flights, key: {number: item.flight_number, date: item.date}, missing: ok}
    bind: recheck
    allow: own_account
    let:
      saved_methods: args.payment_methods.filter(p, p.payment_id in user.payment_methods)
      paying_with: saved_methods.map(p, user.payment_methods[p.payment_id].source)
      free_bags: allowance[args.cabin] * size(args.passengers)
      extra_bags: 'args.total_baggages > free_bags ? args.total_baggages - free_bags : 0'
    require:
      - that: size(args.passengers) <= 5
        else: A reservation can have at most five passengers.
      - that: wanted.all(flight, flight != null && flight.status == "available")
        else: Only flights whose status is "available" can be booked.
      - that: size(saved_methods) == size(args.payment_methods)
        else: Every payment method must already be in the customer's profile.
      - that: size(paying_with.filter(kind, kind == "certificate")) <= 1
        else: A reservation can use at most one travel certificate.
      - that: size(paying_with.filter(kind, kind == "credit_card")) <= 1
        else: A reservation can use at most one credit card.
      - that: size(paying_with.filter(kind, kind == "gift_card")) <= 3
        else: A reservation can use at most three gift cards.
      - &charge_for_extra_bags_only
        that: args.nonfree_baggages == extra_bags
        else: {cel: '"The allowance of free bags is %d, so nonfree_baggages must be %d.".format([free_bags, extra_bags])'}
    check: &no_harmless_call
      waive: {validation: &real A call would change a booking or send money., authorization: *real, enforcement: *real, outcome: *real}

  update_reservation_flights:
    upstream: air
    acts_on: {<<: *trip, wanted: *wanted}
    bind: recheck
    allow: own_booking
    let:
      booked: booking.flights.map(f, [f.flight_number, f.date])
      requested: args.flights.map(f, [f.flight_number, f.date])
      same_flights: sets.equivalent(booked, requested)
      route: wanted.filter(flight, flight != null)
      ends_at: 'booking.flight_type == "round_trip" ? booking.origin : booking.destination'
    require:
      - that: same_flights || booking.cabin != "basic_economy"
        else: The flights of a basic economy reservation cannot be changed. Its cabin can, on the same flights.
      - that: wanted.all(i, flight, requested[i] in booked || flight != null && flight.status == "available")
        else: Only flights whose status is "available" can be booked.
      - that: >-
          same_flights || size(route) > 0
          && route[0].origin == booking.origin
          && route.exists(flight, flight.destination == booking.destination)
          && route[size(route) - 1].destination == ends_at
        else: A change must keep the origin, the destination and the trip type. List every flight, in order.
      - &pay_with_a_saved_method
        that: args.payment_id in user.payment_methods
        else: The payment method must already be in the customer's profile.
      - that: same_flights || user.payment_methods[?args.payment_id].source.orValue("") != "certificate"
        else: A change of flights is paid or refunded with a gift card or a credit card, not a certificate.
    mark: earned_by_delay
    check: *no_harmless_call

  update_reservation_baggages:
    upstream: air
    acts_on:
      booking: {type: reservation, key: args.reservation_id}
      user: booking.user_id
    bind: recheck
    allow: own_booking
    let:
      free_bags: allowance[booking.cabin] * travellers
      extra_bags: 'args.total_baggages > free_bags ? args.total_baggages - free_bags : 0'
    require:
      - that: args.total_baggages >= booking.total_baggages
        else: Checked bags can be added, but not removed.
      - *charge_for_extra_bags_only
      - *pay_with_a_saved_method
    check: *no_harmless_call

  update_reservation_passengers:
    upstream: air
    acts_on:
      booking: {type: reservation, key: args.reservation_id}
    bind: recheck
    allow: own_booking
    require:
      - that: size(args.passengers) == travellers
        else: The number of passengers cannot be changed, not even by a human agent.
    check: *no_harmless_call

  cancel_reservation:
    upstream: air
    acts_on: *trip
    bind: recheck
    allow: own_booking
    let:
      flown: legs.exists(leg, leg.status in ["landed", "flying"])
      booked_within_a_day: current_time - timestamp(booking.created_at + "-05:00") <= duration("24h")
    require:
      - that: '!flown'
        else: Part of this trip has been flown, so it cannot be cancelled here. Transfer the customer to a human agent.
      - that: booked_within_a_day || cancelled_by_airline || business || insured
        else: >-
          An economy or basic economy reservation without travel insurance can be cancelled only within 24 hours of
          booking, or if the airline cancelled a flight.
    mark: earned_by_delay
    check: *no_harmless_call

  send_certificate:
    upstream: air
    allow: own_account
    require:
      - that: '"certificate:" + string(args.amount) in marks'
        else: >-
          Certificates are for silver and gold members, and for insured or business trips. For a cancelled flight, look
          up the reservation and then send $100 a passenger. For a delayed one, change or cancel the reservation
          and then send $50 a passenger.
    once: "[caller.sub, caller.sid, args.amount]"
    check: *no_harmless_call

  # These touch no customer's data.
  search_direct_flight: &for_any_customer
    upstream: air
    effect: read
    allow: customer
    check:
      waive: {validation: &public It guards nothing., authorization: *public, enforcement: *public, outcome: *public}
  search_onestop_flight: *for_any_customer
  list_all_airports: *for_any_customer
  calculate: *for_any_customer
  think: *for_any_customer
  transfer_to_human_agents: {<<: *for_any_customer, effect: write}
