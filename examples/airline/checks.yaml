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

- message: A basic economy reservation keeps its flights. Only its cabin can change.
  tool: update_reservation_flights
  forbid: |
    history.filter(h, h.tool.contains("reservation") && type(h.result) == map).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        r.cabin == "basic_economy" && !sets.equivalent(
          r.flights.map(f, f.flight_number + f.date), args.flights.map(f, f.flight_number + f.date))).orValue(false)

- message: Economy without insurance can be cancelled only within a day of booking, or if the airline cancelled.
  tool: cancel_reservation
  forbid: |
    history.filter(h, h.tool.contains("reservation") && type(h.result) == map).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        r.cabin != "business" && r.insurance == "no" && r.created_at < "2024-05-14T15:00:00").orValue(false) &&
    !history.exists(h, h.tool == "update_reservation_flights" && !h.is_error &&
      h.args.reservation_id == args.reservation_id && h.args.cabin == "business")

- message: Checked bags can be added, and never removed.
  tool: update_reservation_baggages
  forbid: |
    history.filter(h, h.tool.contains("reservation") && type(h.result) == map).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        args.total_baggages < r.total_baggages).orValue(false)

- message: Passengers can be changed, but not their number.
  tool: update_reservation_passengers
  forbid: |
    history.filter(h, h.tool.contains("reservation") && type(h.result) == map).map(h, h.result)
      .filter(r, r.reservation_id == args.reservation_id).last().optMap(r,
        size(args.passengers) != size(r.passengers)).orValue(false)

- message: A regular member gets a certificate only with travel insurance or a business ticket.
  tool: send_certificate
  forbid: |
    history.exists(h, h.tool == "get_user_details" && type(h.result) == map && h.result.membership == "regular") &&
    !history.exists(h, h.tool.contains("reservation") && type(h.result) == map &&
      (h.result.insurance == "yes" || h.result.cabin == "business"))

- message: A certificate is 100 for each passenger of a cancelled flight, or 50 for each of a delayed one.
  tool: send_certificate
  forbid: |
    cel.bind(sizes, history.filter(h, h.tool.contains("reservation") && type(h.result) == map).map(h, size(h.result.passengers)),
      size(sizes) > 0 && !sizes.exists(n, args.amount in [100 * n, 50 * n]))
