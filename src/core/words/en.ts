import { budgetResetDay } from '../usage/budget.ts';

export const en = {
  languageName: 'English',

  menu: {
    start: 'Say hello',
    help: 'What I can do',
    new: 'Start a new conversation',
    stop: 'Stop the answer',
    steer: 'Interrupt the answer with a correction',
    undo: 'Take back the last message',
    compact: 'Shorten the conversation to a summary',
    agent: 'Choose an agent',
    timezone: 'Set your time zone',
    language: 'Set your language',
    console: 'Open hango in a browser',
    invite: 'Invite someone (admin)',
    people: 'People and their budgets (admin)',
  },

  joining: {
    welcome: (name: string): string =>
      `Hello, ${name}! Write to me as you would to a person. /help shows what I can do.`,
    askTimezone: 'So that I get times right, tell me where you are, like this: /timezone Ho Chi Minh',
    stranger: 'This is a private assistant. If it belongs to your family, ask its admin for an invite link.',
    badInvite: 'That invite has been used or has expired. Ask for a new one.',
    alreadyIn: 'You are already in. If that link is for someone else, pass it on: opening it has not used it up.',
    nameTaken: (name: string): string => `There is already someone called ${name}. Choose another name.`,
    inviteUsage: 'Add the name of the person: /invite Grandma',
    invite: (name: string, url: string, days: number): string =>
      `Send this link to ${name}. It works once, for ${days} days:\n${url}`,
  },

  issuedOnHost: {
    key: 'A new key to your account was made on the server. If you did not ask for it, talk to whoever runs hango.',
    invite:
      'A new invite link to your account was made on the server. If you did not ask for it, talk to whoever runs hango.',
  },

  commands: {
    intro: 'Send me text, photos, documents, spreadsheets or voice notes.',
    groupIntro:
      'Reply to one of my messages, and I will answer. Mentions work too if my privacy mode is off. Here I see only what belongs to this group.',
    unknown: 'I do not know that command. /help lists them.',
    privateOnly: 'Send me that in our private chat.',
    newSession: (agent: string): string => `New conversation with ${agent}.`,
    undone: 'I have taken back my last answer, and what it was an answer to.',
    undoneFor: (admin: string, asker: string): string =>
      `${admin} has taken back the last message from ${asker}, and my answer to it.`,
    steerUsage: 'Add what I should do instead: /steer make it shorter',
    steered: 'Changing course.',
    traced: 'What is said in this chat is copied to the monitoring service of whoever runs this server.',
    notTraced: 'What is said in this chat is not copied to any monitoring service.',
    nothingToStop: 'Nothing is running.',
    chooseAgent: (agent: string): string => `You are talking to ${agent}. Choosing another starts a new conversation.`,
    noSuchAgent: 'There is no such agent here. /agent lists them.',
    more: 'More',
    timezoneSet: (zone: string, time: string): string => `Your time zone is ${zone}, where it is now ${time}.`,
    unknownTimezone: 'I do not know that place. Try the nearest big city, or a name such as Europe/London.',
    chooseLanguage: 'Which language shall I use for my own messages?',
    languageSet: 'I will use English.',
    consoleLink: (link: string, minutes: number): string =>
      `This link signs you in to the console. It works once, for ${minutes} minutes. Do not pass it on.\n\n${link}`,
    people: 'People:',
    admin: 'admin',
    notJoined: 'not on Telegram',
    remove: (name: string): string => `Remove ${name}`,
    confirmRemove: (name: string): string =>
      `Remove ${name}? Their own conversations, memory and reminders are deleted for good. What they have shared stays.`,
    removed: (name: string): string => `${name} has been removed.`,
  },

  budgets: {
    of: (name: string): string => `Budget for ${name}`,
    perMonth: (usd: number): string => `$${usd} a month`,
    none: 'No limit',
    usage: 'Press an amount, or type one: /people budget Grandma 7.50',
    near: (usd: number, day: string): string =>
      `You have used 80% of your $${usd} for this month. It starts again on ${day}.`,
    householdNear: (usd: number, day: string): string =>
      `For the admin: the household has used 80% of its $${usd} for this month. It starts again on ${day}.`,
  },

  answers: {
    stopped: 'Stopped.',
    empty: 'I have nothing to add.',
    cutShort: 'The answer reached its length limit. Say "go on" for the rest.',
    tooManySteps: 'I stopped after many steps. Say "go on" if I should.',
    declined: 'The model declined to answer this, so I have left it out of our conversation.',
    resetsAt: (time: string): string => `It resets on ${time}.`,
    onFallback: (model: string): string =>
      `The subscription is at its limit, so ${model} answers this one, paid for by the API key.`,
    compacted: 'I have summarised our conversation, and will go on from the summary.',
    historyCut:
      'The model could not take some earlier messages or files, so I have lost sight of them. Send again what I still need.',
    groupUnreachable:
      'I can no longer write in one of your groups. Reminders that you set there still run: /reminders lists them.',
    couldNotRun: 'I was to do this myself, and could not.',
    notDelivered: (name: string): string => `Your message did not reach ${name}.`,
    openAddress: (url: string): string => `Open this address. Whoever runs the site can read all of it:\n\n${url}`,
    mayI: 'May I do this?',
    allow: 'Allow',
    deny: 'Deny',
    always: 'Always allow',
    usingTool: (tool: string): string => `Using ${tool}…`,
    retrying: 'The model is busy; trying again…',
  },

  alerts: {
    providerSaid: (words: string): string => `The provider said: ${words}`,
    disk_low: (free: string): string =>
      `For the admin: the server's disk is nearly full (${free} left). Free some space, or I will soon be unable to answer.`,
    delivery_set_aside: (name: string): string =>
      `For the admin: I could not send a message to ${name}, and have set it aside so that later ones get through. The log on the server has the cause.`,
    transcription_broken:
      'For the admin: the transcription service refuses my requests. Check its settings in .env on the server, and its account.',
    backup_failed:
      'For the admin: the daily backup failed. Earlier ones are kept, and I will keep trying. Check that the disk is not full; the log on the server has the cause.',
  },

  /** By error code: what admins are told when a run fails through the fault of the set-up or the account. */
  runAlerts: {
    provider_not_configured:
      'For the admin: no model is set up. Put an API key in .env on the server and restart hango.',
    provider_auth_failed:
      'For the admin: the model provider rejects the API key. Put a valid one in .env on the server and restart hango.',
    provider_no_credit:
      "For the admin: the API account is out of credit, or at its spending limit. Top it up in the provider's console.",
    provider_account_refused:
      "For the admin: the model provider refuses requests because of the account's state or settings. Check the account.",
    provider_misconfigured:
      'For the admin: the model provider refuses my requests because of how hango or an agent is set up. Check the settings and the agent.',
    model_not_found:
      "For the admin: the model provider does not know an agent's model. Give the agent another, or check the provider's address.",
    cli_not_signed_in:
      'For the admin: the Claude sign-in has expired. On the server, run claude and sign in again with /login.',
    cli_outdated: 'For the admin: Claude Code on the server is too old. Run claude update there.',
    cli_would_bill_api:
      'For the admin: Claude Code on the server would bill an API key. Sign it in with the subscription.',
  },

  failures: {
    internal_error: 'Something went wrong on my side. Please try again.',
    restored_from_backup:
      'The server was restored from a backup made before I had finished that. If you still need it, please ask again.',
    too_many_crashes: 'The server kept stopping while I worked on that. Please try again.',
    provider_not_configured: 'I am not connected to a model yet. The admin has been told.',
    provider_auth_failed: 'My key to the model no longer works. The admin has been told.',
    provider_no_credit: 'The account that pays for me is out of credit. The admin has been told.',
    provider_account_refused: 'There is a problem with the account that I use. The admin has been told.',
    provider_misconfigured: 'I am not set up correctly, so the model refused me. The admin has been told.',
    provider_unavailable: 'I cannot reach the model right now. Please try again in a few minutes.',
    model_not_found: "This agent's model does not exist. Choose another with /agent. The admin has been told.",
    context_too_long: 'This conversation has grown too long. Start a new one with /new.',
    input_refused: 'The model could not read that message, so I have left it out. Try sending it in another form.',
    deadline_exceeded: 'That took too long, so I stopped. Try asking for less at a time.',
    quota_exceeded: (): string =>
      `The household's budget for this month is used up. It starts again on ${budgetResetDay()}.`,
    budget_exceeded: (): string =>
      `You have used your budget for this month. It starts again on ${budgetResetDay()}, or the admin can raise it.`,
    queue_full: 'Too many of your messages are waiting. Please send that again in a while.',
    agent_unavailable: 'That agent is no longer available. Please send your message again.',
    no_agent: 'There is no agent to talk to. Please tell the admin.',
    runtime_forbidden:
      'The subscription is no longer available here. Send /new to go on with the API key, which is paid for by use.',
    cli_session_missing: 'Start a new conversation with /new.',
    cli_not_signed_in: 'The Claude sign-in has expired. On the server, run claude and sign in again with /login.',
    cli_usage_limit:
      'The subscription has reached its usage limit. Wait for it to reset, or choose another agent with /agent.',
    cli_would_bill_api:
      'Claude Code on the server would bill an API key, so I did not start. Sign it in with the subscription.',
    cli_outdated: 'Claude Code on the server is too old. Run claude update there, then try again.',
    cli_crashed: 'Claude Code stopped unexpectedly. Please try again.',
    cli_silent: 'Claude Code went silent, so I stopped it. Please try again.',
    cli_bridge_failed: 'Claude Code could not reach my tools. Please try again.',
    unsupported_attachment: 'I cannot read that kind of message. Try words, a photo or a file.',
    attachment_too_large: 'That is too large for me. I can take 20 MB at a time.',
    file_empty: 'That file is empty.',
    file_locked: 'That file is locked with a password. Open it, save or print a copy without one, and send me that.',
    file_damaged: 'That file is damaged, so I cannot open it. Download or save it again, and send me the new copy.',
    file_too_complex:
      'That file holds more pages, rows or pixels than I can read. Send me the part that matters, or a smaller copy.',
    file_quota_exceeded: 'There is no room for more files here. Delete some with /files, and send that one again.',
    encoding_unsure:
      'I had to guess how the letters in that file are encoded, so some may be wrong. To be sure, save it as UTF-8 ("CSV UTF-8" in Excel) and send it again.',
    too_many_attachments: 'I can take 20 files at a time, so I have left out the rest. Please send those again.',
    album_incomplete: 'Some of what you sent together did not reach me. Please send it again.',
    delivery_set_aside: 'I could not send you a message here. You can read it among your notifications: /console',
    download_failed: 'I could not fetch that file from Telegram. Please send it again.',
    transcription_off: 'I cannot listen to voice notes yet. Please type it, or ask the admin to set up transcription.',
    transcription_failed: 'I could not turn that recording into text. Please try again, or type it.',
    transcription_broken: 'I cannot listen to voice notes at the moment, so please type it. The admin has been told.',
    nothing_heard: 'I heard no words in that recording.',
    question_expired: 'I had no answer to my question, so I have let that go. Write again when you want to go on.',
    no_question: 'That question is no longer open.',
    not_your_question: 'That question is for someone else.',
    not_yours: "That is someone else's, so I have left it as it is.",
    session_busy: 'I am still working. Wait for the answer, or send /stop first.',
    nothing_to_undo: 'There is nothing to undo.',
    compaction_failed: 'I could not summarise the conversation, so it is unchanged.',
    file_changed: 'A file that I edited has changed since, so I have undone nothing.',
    file_unwritable: 'I could not write a file that I had edited, so I have undone nothing.',
    files_elsewhere: 'The files that I edited are on another server, so I cannot undo that from here.',
    invalid_workspace:
      "This agent's workspace folder is missing or unfit. Correct it, or choose another agent with /agent.",
    database_unwritable:
      'I cannot save anything right now: the server’s disk is full, or its database is read-only. Please tell the admin. I will answer once that is fixed; if it takes more than a day, send your message again.',
    forbidden: 'Only an admin can do that.',
    not_found: 'That no longer exists.',
    last_admin: 'Nobody else could administer. First make someone who can sign in an admin.',
    subscription_owner: 'The owner of the subscription cannot be removed while it is on.',
  },
};

export type Words = typeof en;
