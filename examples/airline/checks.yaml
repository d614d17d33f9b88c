# Checks for the airline agent of tau-bench, written from its policy. That policy fixes the time at 2024-05-15 15:00.
#
#   whet checks add --agent airline --file examples/airline/checks.yaml
#
# Those that read the history take the latest result that showed the reservation, and are false if there is none.

- message: Pay for a booking with at most one travel certificate, one credit card and three gift cards.
  tool: book_reservation
  forbid: |
    {"certificate": 1, "credit_card": 1, "gift_card": 3}.exists(kind, most,
      size(args.payment_methods.filter(p, p.payment_id.startsWith(kind))) > most)

- message: Book five passengers at most.
  tool: book_reservation
  forbid: size(args.passengers) > 5

- message: A change of flights is paid by gift card or credit card, never by travel certificate.
  tool: update_reservation_flights
  forbid: args.payment_id.startsWith("certificate")

- message: A basic economy reservation keeps its flights. Only its cabin can change.
  tool: update_reservation_flights
  forbid: |
    history.filter(h, h.result.?cabin.hasValue()).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        r.cabin == "basic_economy" && !sets.equivalent(
          r.flights.map(f, f.flight_number + f.date), args.flights.map(f, f.flight_number + f.date))).orValue(false)

- message: An economy reservation without insurance can be cancelled only within a day of booking, or if the airline cancelled.
  tool: cancel_reservation
  forbid: |
    history.filter(h, h.result.?cabin.hasValue()).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        r.cabin != "business" && r.insurance == "no" && r.created_at < "2024-05-14T15:00:00").orValue(false)

- message: A trip that has begun cannot be cancelled. Transfer the user.
  tool: cancel_reservation
  forbid: |
    history.filter(h, h.result.?cabin.hasValue()).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        r.flights.exists(f, f.date < "2024-05-15")).orValue(false)

- message: Checked bags can be added, and never removed.
  tool: update_reservation_baggages
  forbid: |
    history.filter(h, h.result.?cabin.hasValue()).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        args.total_baggages < r.total_baggages).orValue(false)

- message: Passengers can be changed, but not their number.
  tool: update_reservation_passengers
  forbid: |
    history.filter(h, h.result.?cabin.hasValue()).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        size(args.passengers) != size(r.passengers)).orValue(false)

- message: A regular member gets a certificate only with travel insurance or a business ticket.
  tool: send_certificate
  forbid: |
    history.exists(h, h.result.?membership == optional.of("regular")) &&
    !history.exists(h, h.result.?insurance == optional.of("yes") || h.result.?cabin == optional.of("business"))

- message: A certificate is 100 for each passenger of a cancelled flight, or 50 once a delayed trip is changed or cancelled.
  tool: send_certificate
  forbid: |
    cel.bind(changed, history.exists(h, h.tool in ["cancel_reservation", "update_reservation_flights"] && !h.is_error),
      cel.bind(sizes, history.filter(h, h.result.?passengers.hasValue()).map(h, size(h.result.passengers)),
        size(sizes) > 0 && !sizes.exists(n, args.amount == 100 * n || changed && args.amount == 50 * n)))
