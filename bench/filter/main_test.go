package main

func Example_scoreStrip() {
	leaked := "<think>Add the legs.</think>Eight."
	scoreStrip([]reply{
		{Origin: "verbatim", Text: leaked, Expected: new(" Eight.\n")},
		{Origin: "assembled", Text: leaked, Expected: new("Nine.")},
		{Origin: "assembled", Text: leaked}, // no answer is known
		{Origin: "assembled", Kind: "untagged", Text: "Add the legs. Eight.", Expected: new("Eight.")},
	})
	// Output:
	// strip gives the expected text: 1 of 2 (50.00%), target 99%: MISS
	//   assembled: 0 of 1 (0.00%)
	//   verbatim: 1 of 1 (100.00%)
}
