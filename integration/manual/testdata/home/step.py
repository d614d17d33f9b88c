print("NAV | north")
