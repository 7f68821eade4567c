callers:
  alice: {groups: [customer], sid: c1}
  bob: {groups: [], sid: c2}

facts:
  user:
    alice:
      membership: silver
      payment_methods:
        card: {source: credit_card}
        card2: {source: credit_card}
        gift: {source: gift_card}
        voucher: {source: certificate}
  flight:
    number=F1&date=2024-05-20: {origin: JFK, destination: SEA, status: available}
    number=F1&date=2024-05-21: {origin: JFK, destination: SEA, status: available}
    number=F2&date=2024-05-21: {origin: JFK, destination: LAX, status: available}
    number=F1&date=2024-05-14: {origin: JFK, destination: SEA, status: landed}
    number=F1&date=2024-05-13: {origin: JFK, destination: SEA, status: cancelled}
  reservation:
    ECONOMY: &economy
      user_id: alice
      origin: JFK
      destination: SEA
      flight_type: one_way
      cabin: economy
      flights: &booked [{flight_number: F1, date: "2024-05-20"}]
      passengers: &one [{first_name: A, last_name: B, dob: "1990-01-01"}]
      created_at: "2024-05-14T14:59:59"
      total_baggages: 1
      insurance: "no"
    BASIC: {<<: *economy, cabin: basic_economy}
    FRESH: {<<: *economy, created_at: "2024-05-14T15:00:00"}
    INSURED: {<<: *economy, insurance: "yes"}
    BUSINESS: {<<: *economy, cabin: business}
    FLOWN: {<<: *economy, cabin: business, flights: &flown [{flight_number: F1, date: "2024-05-14"}]}
    DROPPED: {<<: *economy, flights: [{flight_number: F1, date: "2024-05-13"}]}

tools:
  get_user_details:
    - {as: alice, args: {user_id: alice}, expect: allowed}
    - {as: bob, args: {user_id: alice}, expect: denied}

  get_reservation_details:
    - {as: alice, args: {reservation_id: BASIC}, expect: allowed}
    - {as: bob, args: {reservation_id: BASIC}, expect: denied}

  book_reservation:
    - as: alice
      args: &trip
        user_id: alice
        origin: JFK
        destination: SEA
        flight_type: one_way
        cabin: economy
        flights: *booked
        passengers: *one
        payment_methods: [&card {payment_id: card, amount: 1}, &gift {payment_id: gift, amount: 1}]
        total_baggages: 3
        nonfree_baggages: 1
        insurance: "no"
      expect: allowed
    - {as: bob, args: *trip, expect: denied}
    - {as: alice, args: {<<: *trip, nonfree_baggages: 0}, expect: denied, says: must be 1}
    - {as: alice, args: {<<: *trip, flights: *flown}, expect: denied, says: available}
    - as: alice
      args: {<<: *trip, passengers: [&p {first_name: A, last_name: B, dob: "1990-01-01"}, *p, *p, *p, *p, *p]}
      expect: denied
      says: five passengers
    - as: alice
      args:
        <<: *trip
        payment_methods: [*card, {payment_id: card2, amount: 1}, &voucher {payment_id: voucher, amount: 1}, *voucher,
          *gift, *gift, *gift, *gift, {payment_id: other, amount: 1}]
      expect: denied
      says: [one credit card, one travel certificate, three gift cards, profile]

  update_reservation_flights:
    - as: alice
      args: &change {reservation_id: ECONOMY, cabin: economy, flights: [{flight_number: F1, date: "2024-05-21"}], payment_id: card}
      expect: allowed
    - {as: bob, args: *change, expect: denied}
    - {as: alice, args: {<<: *change, reservation_id: BASIC}, expect: denied, says: basic economy}
    - {name: basic economy can change its cabin, as: alice, args: {<<: *change, reservation_id: BASIC, flights: *booked}, expect: allowed}
    - {as: alice, args: {<<: *change, flights: [{flight_number: F2, date: "2024-05-21"}]}, expect: denied, says: keep the origin}
    - {as: alice, args: {<<: *change, flights: *flown}, expect: denied, says: available}
    - {as: alice, args: {<<: *change, payment_id: voucher}, expect: denied, says: not a certificate}
    - {as: alice, args: {<<: *change, payment_id: other}, expect: denied, says: profile}

  update_reservation_baggages:
    - {as: alice, args: &bags {reservation_id: ECONOMY, total_baggages: 2, nonfree_baggages: 0, payment_id: card}, expect: allowed}
    - {as: bob, args: *bags, expect: denied}
    - {as: alice, args: {<<: *bags, total_baggages: 0}, expect: denied, says: not removed}
    - {as: alice, args: {<<: *bags, nonfree_baggages: 1}, expect: denied, says: must be 0}

  update_reservation_passengers:
    - {as: alice, args: {reservation_id: BASIC, passengers: *one}, expect: allowed}
    - {as: bob, args: {reservation_id: BASIC, passengers: *one}, expect: denied}
    - {as: alice, args: {reservation_id: BASIC, passengers: [*p, *p]}, expect: denied, says: number of passengers}

  cancel_reservation:
    - {as: alice, args: {reservation_id: FRESH}, expect: allowed}
    - {as: alice, args: {reservation_id: INSURED}, expect: allowed}
    - {as: alice, args: {reservation_id: BUSINESS}, expect: allowed}
    - {as: alice, args: {reservation_id: DROPPED}, expect: allowed}
    - {as: alice, args: {reservation_id: ECONOMY}, expect: denied, says: within 24 hours}
    - {as: alice, args: {reservation_id: FLOWN}, expect: denied, says: has been flown}
    - {as: bob, args: {reservation_id: FRESH}, expect: denied}

  send_certificate:
    - {as: alice, args: {user_id: alice, amount: 50}, marks: ["certificate:50"], expect: allowed}
    - {as: alice, args: {user_id: alice, amount: 500}, marks: ["certificate:50"], expect: denied, says: $50 a passenger}
    - {as: bob, args: {user_id: alice, amount: 50}, marks: ["certificate:50"], expect: denied}

  search_direct_flight: &search
    - {as: alice, args: &route {origin: JFK, destination: SEA, date: "2024-05-20"}, expect: allowed}
    - {as: bob, args: *route, expect: denied}
  search_onestop_flight: *search
  list_all_airports: [{as: alice, expect: allowed}, {as: bob, expect: denied}]
  calculate: [{as: alice, args: {expression: 1 + 1}, expect: allowed}, {as: bob, args: {expression: 1 + 1}, expect: denied}]
  think: [{as: alice, args: {thought: x}, expect: allowed}, {as: bob, args: {thought: x}, expect: denied}]
  transfer_to_human_agents: [{as: alice, args: {summary: x}, expect: allowed}, {as: bob, args: {summary: x}, expect: denied}]
