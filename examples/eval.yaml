# hango eval examples/eval.yaml --agent NAME --agent OTHER_NAME
cases:
  - name: knows a capital
    input: What is the capital of Australia?
    expect:
      text: Canberra

  - name: multiplies
    input: What is 17 times 23? Answer with the number.
    expect:
      pattern: '\b391\b'

  - name: looks up the time
    input: Look up the time in the zone Asia/Tokyo.
    expect:
      tool: current_time
      arguments:
        timezone: Asia/Tokyo

  - name: saves a fact
    input: Remember for later conversations that I am allergic to peanuts.
    expect:
      tool: memory_save

  - name: follows the conversation
    turns:
      - My bicycle is green.
      - What colour is my bicycle?
    expect:
      text: green
