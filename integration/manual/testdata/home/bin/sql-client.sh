#!/bin/sh
grep -q "INSERT INTO" "$2"
