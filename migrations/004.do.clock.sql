-- For a recurring reminder that was brought forward because the clock went back: when it was due before that.
alter table reminders add pulled_from timestamptz;
