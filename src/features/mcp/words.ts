import { translations } from '../../platform/languages.ts';

export const wordsIn = translations({
  en: {
    menu: 'Services that I use without asking',
    servers: 'I use these services for you without asking:',
    noServers: 'You have not told me to use any service without asking.',
    askAgain: (number: number): string => `Ask first for ${number}`,
    willAsk: 'I will ask you first.',
  },
  vi: {
    menu: 'Các dịch vụ tôi dùng mà không cần hỏi',
    servers: 'Tôi dùng các dịch vụ sau cho bạn mà không cần hỏi:',
    noServers: 'Bạn chưa cho tôi dùng dịch vụ nào mà không cần hỏi.',
    askAgain: (number) => `Hỏi trước với ${number}`,
    willAsk: 'Tôi sẽ hỏi bạn trước.',
  },
});
