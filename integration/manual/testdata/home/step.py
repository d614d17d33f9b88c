import os

print("NAV | north")
os.mkdir("stepped")  # fails the second time, which ends the loop
