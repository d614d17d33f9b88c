print('{"response": "Done."}')
