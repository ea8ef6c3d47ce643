import { translations } from '../../platform/languages.ts';

export const wordsIn = translations({
  en: {
    from: (name: string): string => `✉️ Message from ${name}:`,
    to: (name: string): string => `✉️ Sent to ${name}:`,
    send: (name: string, words: string): string => `Send to ${name}:\n\n${words}`,
  },
  vi: {
    from: (name) => `✉️ Tin nhắn từ ${name}:`,
    to: (name) => `✉️ Đã gửi cho ${name}:`,
    send: (name, words) => `Gửi cho ${name}:\n\n${words}`,
  },
});
