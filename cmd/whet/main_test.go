package main

import (
	"testing"

	"whet/internal/whettest"
)

func TestMain(m *testing.M) { whettest.Main(m) }
