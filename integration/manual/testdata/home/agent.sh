#!/bin/sh
echo "NAV | north"
